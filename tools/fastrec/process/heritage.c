#include "fastrec/process/heritage.h"

#include "base/util.h"

#include <fcntl.h>
#include <unistd.h>

static const int changed_signals[] = { SIGPIPE, SIGXFSZ, SIGCHLD, SIGUSR2 };

/* Returns whether it was ignored before. */
static bool set_ignored(int number, bool ignored)
{
	struct sigaction action = { 0 }, before = { 0 };

	action.sa_handler = ignored ? SIG_IGN : SIG_DFL;
	sigaction(number, &action, &before);
	return before.sa_handler == SIG_IGN;
}

void heritage_take(struct heritage *heritage, const sigset_t *blocked_at_start)
{
	*heritage = (struct heritage){ .blocked = *blocked_at_start };
	sigemptyset(&heritage->ignored);
	for (size_t i = 0; i < ARRAY_SIZE(changed_signals); i++) {
		const int number = changed_signals[i];

		if (set_ignored(number, number == SIGPIPE || number == SIGXFSZ))
			sigaddset(&heritage->ignored, number);
	}
	getrlimit(RLIMIT_NOFILE, &heritage->descriptors);
	getrlimit(RLIMIT_MEMLOCK, &heritage->locked_memory);

	/* Read-only, so that a write fails as it would have; close-on-exec, so that children find it closed. */
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDONLY | O_CLOEXEC) < 0)
			break;
}

void heritage_restore(const struct heritage *heritage, bool stdout_to_stderr)
{
	if (stdout_to_stderr)
		dup2(STDERR_FILENO, STDOUT_FILENO);
	setrlimit(RLIMIT_NOFILE, &heritage->descriptors);
	setrlimit(RLIMIT_MEMLOCK, &heritage->locked_memory);

	/* Until it execs the child bears our name, and a USR2 sent by name would kill it. Ignoring discards one. */
	set_ignored(SIGUSR2, true);
	for (size_t i = 0; i < ARRAY_SIZE(changed_signals); i++)
		set_ignored(changed_signals[i], sigismember(&heritage->ignored, changed_signals[i]) == 1);
	pthread_sigmask(SIG_SETMASK, &heritage->blocked, NULL);
}
