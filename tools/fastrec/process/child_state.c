#include "fastrec/process/child_state.h"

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

void child_state_take(struct child_state *child_state, const sigset_t *blocked_at_start)
{
	*child_state = (struct child_state){ .blocked = *blocked_at_start };
	sigemptyset(&child_state->ignored);
	for (size_t i = 0; i < ARRAY_SIZE(changed_signals); i++) {
		const int number = changed_signals[i];

		if (set_ignored(number, number == SIGPIPE || number == SIGXFSZ))
			sigaddset(&child_state->ignored, number);
	}
	getrlimit(RLIMIT_NOFILE, &child_state->descriptors);
	getrlimit(RLIMIT_MEMLOCK, &child_state->locked_memory);

	/* Read-only, so that a write fails as it would have; close-on-exec, so that children find it closed. */
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDONLY | O_CLOEXEC) < 0)
			break;
}

void child_state_restore(const struct child_state *child_state, bool stdout_to_stderr)
{
	if (stdout_to_stderr)
		dup2(STDERR_FILENO, STDOUT_FILENO);
	setrlimit(RLIMIT_NOFILE, &child_state->descriptors);
	setrlimit(RLIMIT_MEMLOCK, &child_state->locked_memory);

	/* Until it execs the child bears our name, and a USR2 sent by name would kill it. Ignoring discards one. */
	set_ignored(SIGUSR2, true);
	for (size_t i = 0; i < ARRAY_SIZE(changed_signals); i++)
		set_ignored(changed_signals[i], sigismember(&child_state->ignored, changed_signals[i]) == 1);
	pthread_sigmask(SIG_SETMASK, &child_state->blocked, NULL);
}
