#include "fastrec/process/signals.h"

#include <errno.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <unistd.h>

static const int stop_signals[] = { SIGINT, SIGTERM, SIGHUP };

/* At file scope, as they are set before main(). */
static bool blocked;
static sigset_t mask_at_start;

/* Under nohup a hang-up must not end the recording. An ignored INT does: a script's background jobs all start so. */
static bool stops_recording(int number)
{
	struct sigaction action;

	return number != SIGHUP || sigaction(number, NULL, &action) < 0 || action.sa_handler != SIG_IGN;
}

static sigset_t watched_signals(void)
{
	sigset_t set;

	sigemptyset(&set);
	sigaddset(&set, SIGUSR2);
	sigaddset(&set, SIGCHLD);
	for (size_t i = 0; i < ARRAY_SIZE(stop_signals); i++)
		if (stops_recording(stop_signals[i]))
			sigaddset(&set, stop_signals[i]);
	return set;
}

const sigset_t *signals_block(void)
{
	if (!blocked) {
		const sigset_t set = watched_signals();

		pthread_sigmask(SIG_BLOCK, &set, &mask_at_start);
		blocked = true;
	}
	return &mask_at_start;
}

int signals_open(struct error *err)
{
	const sigset_t set = watched_signals();
	const int fd = signalfd(-1, &set, SFD_NONBLOCK | SFD_CLOEXEC);

	if (fd < 0)
		return error_set(err, -errno, "cannot watch for signals: %s; check `ulimit -n`", strerror(errno));
	return fd;
}

bool signals_take(int fd, struct caught_signal *caught)
{
	struct signalfd_siginfo info;

	if (read(fd, &info, sizeof(info)) != (ssize_t)sizeof(info))
		return false;
	*caught = (struct caught_signal){ (int)info.ssi_signo, info.ssi_code == SI_KERNEL };
	return true;
}

int signals_pending_stop(void)
{
	sigset_t pending;

	if (sigpending(&pending) < 0)
		return 0;
	for (size_t i = 0; i < ARRAY_SIZE(stop_signals); i++)
		if (sigismember(&pending, stop_signals[i]) == 1 && stops_recording(stop_signals[i]))
			return stop_signals[i];
	return 0;
}

void signals_die_of(int number)
{
	struct sigaction action = { 0 };
	sigset_t set;

	action.sa_handler = SIG_DFL;
	prctl(PR_SET_DUMPABLE, 0);
	sigaction(number, &action, NULL);
	sigemptyset(&set);
	sigaddset(&set, number);
	kill(getpid(), number);
	pthread_sigmask(SIG_UNBLOCK, &set, NULL);
}
