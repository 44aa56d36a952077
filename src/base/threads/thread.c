#include "base/threads/thread.h"

#include "base/time/clock.h"

#include <errno.h>
#include <linux/futex.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <sys/eventfd.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#define STACK_BYTES (512 * KIB)

static int set_policy(pthread_t handle, int policy, int32_t priority)
{
	return pthread_setschedparam(handle, policy, &(struct sched_param){ .sched_priority = priority });
}

/* Policy and nice value belong to the thread, and start as its creator's. A refusal leaves them so. */
static void take_priority(struct thread_priority priority)
{
	const int64_t policy = syscall(SYS_sched_getscheduler, 0); /* musl's function only fails */

	setpriority(PRIO_PROCESS, 0, getpriority(PRIO_PROCESS, (id_t)getpid()) - priority.boost);
	if (priority.prefers_realtime && !priority.realtime)
		set_policy(pthread_self(), SCHED_FIFO, THREAD_LOWEST_REALTIME);
	else if (!priority.realtime && !priority.boost && (policy == SCHED_FIFO || policy == SCHED_RR))
		set_policy(pthread_self(), SCHED_OTHER, 0);
}

static void *thread_main(void *argument)
{
	struct thread *thread = argument;

	prctl(PR_SET_NAME, thread->name);
	take_priority(thread->priority);
	thread->run(thread->argument);
	thread->cpu_ns = clock_now_ns(CLOCK_THREAD_CPUTIME_ID);
	return NULL;
}

int thread_start(struct thread *thread, const char *name, struct thread_priority priority, void (*run)(void *),
		 void *argument, struct error *err)
{
	pthread_attr_t attr;
	sigset_t all, before;

	*thread = (struct thread){ .run = run, .argument = argument, .priority = priority };
	snprintf(thread->name, sizeof(thread->name), "%s", name);
	pthread_attr_init(&attr);
	pthread_attr_setstacksize(&attr, STACK_BYTES);
	if (priority.realtime) {
		pthread_attr_setinheritsched(&attr, PTHREAD_EXPLICIT_SCHED);
		pthread_attr_setschedpolicy(&attr, SCHED_FIFO);
		pthread_attr_setschedparam(&attr, &(struct sched_param){ .sched_priority = priority.realtime });
	}
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	const int code = pthread_create(&thread->handle, &attr, thread_main, thread);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	pthread_attr_destroy(&attr);

	if (code == EPERM && priority.realtime)
		return error_set(
			err, -code,
			"real-time priority %d is not permitted; it needs CAP_SYS_NICE or a higher `ulimit -r`",
			priority.realtime);
	if (code)
		return error_set(err, -code, "cannot start a thread: %s; check `ulimit -u` and the cgroup's pids.max",
				 strerror(code));
	thread->started = true;
	return 0;
}

void thread_join(struct thread *thread)
{
	if (thread->started)
		pthread_join(thread->handle, NULL);
	thread->started = false;
}

bool thread_may_choose_realtime(void)
{
	struct rlimit limit = { 0 };

	getrlimit(RLIMIT_RTTIME, &limit);
	return syscall(SYS_sched_getscheduler, 0) == SCHED_OTHER && getpriority(PRIO_PROCESS, 0) <= 0 &&
	       limit.rlim_cur == RLIM_INFINITY;
}

void thread_set_realtime(const struct thread *thread, bool realtime)
{
	set_policy(thread ? thread->handle : pthread_self(),
		   (realtime ? SCHED_FIFO : SCHED_OTHER) | SCHED_RESET_ON_FORK, realtime ? THREAD_LOWEST_REALTIME : 0);
}

void thread_yield(void)
{
	sched_yield();
}

int thread_set_cpus(const struct thread *thread, const struct cpu_set *cpus)
{
	return -pthread_setaffinity_np(thread ? thread->handle : pthread_self(), sizeof(*cpus), (const void *)cpus);
}

void thread_get_cpus(struct cpu_set *cpus)
{
	*cpus = (struct cpu_set){ 0 };
	sched_getaffinity(0, sizeof(*cpus), (void *)cpus);
}

int32_t thread_current_cpu(void)
{
	return sched_getcpu();
}

void futex_wait(_Atomic uint32_t *word, uint32_t expected, uint64_t timeout_ns)
{
	const struct timespec timeout = timespec_from_ns(timeout_ns);

	syscall(SYS_futex, word, FUTEX_WAIT_PRIVATE, expected, timeout_ns == TIME_NEVER ? NULL : &timeout, NULL, 0);
}

void futex_wake(_Atomic uint32_t *word, int32_t waiters)
{
	syscall(SYS_futex, word, FUTEX_WAKE_PRIVATE, waiters, NULL, NULL, 0);
}

int waker_create(struct error *err)
{
	const int waker = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);

	if (waker < 0)
		return error_set(err, -errno, "cannot create an eventfd: %s; check `ulimit -n`", strerror(errno));
	return waker;
}

void waker_signal(int waker)
{
	eventfd_write(waker, 1);
}

void waker_clear(int waker)
{
	eventfd_t count;

	eventfd_read(waker, &count);
}

bool waker_wait(int waker, int fd, uint64_t timeout_ns)
{
	struct pollfd fds[] = { { .fd = waker, .events = POLLIN }, { .fd = fd, .events = POLLIN } };
	const struct timespec timeout = timespec_from_ns(timeout_ns);

	if (ppoll(fds, ARRAY_SIZE(fds), timeout_ns == TIME_NEVER ? NULL : &timeout, NULL) > 0 && fds[0].revents)
		waker_clear(waker);
	return !(fds[1].revents & (POLLHUP | POLLERR | POLLNVAL));
}
