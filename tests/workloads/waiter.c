/*
 * waiter [-w] MILLISECONDS - threads that wait in known ways, each in a function of its own, and work in between.
 *
 *   sleeper          sleeps for 20 ms in sleep_long()
 *   napper           sleeps for 0.2 ms in nap_briefly()
 *   holder, locker   the first sleeps with a lock held, and the second waits for that in take_lock()
 *   stuck            is in state D for 10 ms, as in a disk wait, in wait_for_child()
 *   rival0, rival1   spin in compete() on one CPU, and so preempt each other
 *   waiter           is blocked in block_once() for all of the time
 *
 * Once the threads run, it prints a line with the name and tid of each, and "running". 0 milliseconds runs until a
 * signal ends it. With -w it then prints "ready", and they sleep until there is a byte on standard input.
 */
#include "workload.h"

#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <signal.h>
#include <stdbool.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#define US UINT64_C(1000)
#define MS (1000 * US)
#define STEP __attribute__((noinline)) void

STEP sleep_long(void);
STEP nap_briefly(void);
STEP hold_lock(void);
STEP take_lock(void);
STEP wait_for_child(void);
STEP compete(void);
STEP block_once(uint64_t time_ns);

struct role {
	const char *name;
	void (*step)(void);
	uint64_t work_ns; /* after each step */
	pthread_t thread;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static sem_t locked;
static pthread_barrier_t start;
static int rivals_cpu;

/* libc has no frame pointers, so a chain that follows them lacks its caller. That is why no step calls it itself. */
static STEP sleep_for(uint64_t time_ns)
{
	struct timespec left = { (time_t)(time_ns / WORKLOAD_NS_PER_SECOND), (long)(time_ns % WORKLOAD_NS_PER_SECOND) };

	while (nanosleep(&left, &left))
		continue;
}

static STEP lock_and_unlock(void)
{
	pthread_mutex_lock(&lock);
	pthread_mutex_unlock(&lock);
}

static void work_for(uint64_t cpu_ns)
{
	const uint64_t until_ns = workload_clock_ns(CLOCK_THREAD_CPUTIME_ID) + cpu_ns;

	while (workload_clock_ns(CLOCK_THREAD_CPUTIME_ID) < until_ns)
		for (volatile uint32_t count = 0; count < 20000; count++)
			continue;
}

STEP sleep_long(void)
{
	sleep_for(20 * MS);
}

STEP nap_briefly(void)
{
	sleep_for(200 * US);
}

STEP hold_lock(void)
{
	pthread_mutex_lock(&lock);
	sem_post(&locked);
	sleep_for(15 * MS);
	pthread_mutex_unlock(&lock);
	sleep_for(2 * MS);
}

STEP take_lock(void)
{
	if (sem_wait(&locked) == 0)
		lock_and_unlock();
}

static int run_child(void *unused)
{
	(void)unused;
	sleep_for(10 * MS);
	return 0;
}

/* A real disk's waits are of no known length, and a test's folder may have no disk. */
static STEP run_child_to_its_end(void)
{
	static _Alignas(16) char stack[65536];
	const int child = clone(run_child, stack + sizeof(stack), CLONE_VM | CLONE_VFORK | SIGCHLD, NULL);

	if (child < 0 || waitpid(child, NULL, 0) < 0)
		abort();
}

STEP wait_for_child(void)
{
	run_child_to_its_end();
}

STEP compete(void)
{
	for (volatile uint32_t counts[64] = { 0 }; counts[0] < 1000000; counts[0]++)
		continue;
}

STEP block_once(uint64_t time_ns)
{
	sleep_for(time_ns);
}

static void *play(void *argument)
{
	const struct role *role = argument;
	cpu_set_t cpus;

	CPU_ZERO(&cpus);
	CPU_SET((size_t)rivals_cpu, &cpus);
	if (prctl(PR_SET_NAME, role->name) || (role->step == compete && sched_setaffinity(0, sizeof(cpus), &cpus)))
		abort();
	printf("%s %ld\n", role->name, (long)syscall(SYS_gettid));
	pthread_barrier_wait(&start);
	pthread_barrier_wait(&start);
	for (;;) {
		role->step();
		if (role->work_ns)
			work_for(role->work_ns);
	}
	return NULL;
}

int main(int argc, char **argv)
{
	static struct role roles[] = {
		{ .name = "sleeper", .step = sleep_long, .work_ns = 3 * MS },
		{ .name = "napper", .step = nap_briefly },
		{ .name = "holder", .step = hold_lock },
		{ .name = "locker", .step = take_lock, .work_ns = MS },
		{ .name = "stuck", .step = wait_for_child, .work_ns = MS },
		{ .name = "rival0", .step = compete },
		{ .name = "rival1", .step = compete },
	};
	const unsigned count = sizeof(roles) / sizeof(roles[0]);
	const bool waits = argc > 1 && strcmp(argv[1], "-w") == 0;

	if (argc != (waits ? 3 : 2)) {
		fputs("usage: waiter [-w] MILLISECONDS\n", stderr);
		return 2;
	}
	const uint64_t run_ms = workload_number(argv[argc - 1]);

	rivals_cpu = sched_getcpu();
	sem_init(&locked, 0, 0);
	pthread_barrier_init(&start, NULL, count + 1);
	for (unsigned i = 0; i < count; i++)
		if (pthread_create(&roles[i].thread, NULL, play, &roles[i]))
			abort();
	pthread_barrier_wait(&start);
	printf("waiter %ld\nrunning\n", (long)getpid());
	fflush(stdout);
	if (waits)
		workload_wait_for_go();
	pthread_barrier_wait(&start);
	block_once(run_ms ? run_ms * MS : 86400000 * MS);
	return 0;
}
