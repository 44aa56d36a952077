/*
 * storm [-w] [-p] [-r RATE] THREADS CALLS - makes events whose number and order are known.
 *
 * Thread T (from 0) calls lseek(1000000 + T, N, SEEK_SET) for each N from 0 to CALLS - 1, so the fields `fd` and
 * `offset` of syscalls:sys_enter_lseek identify every call. The program makes no other lseek call.
 *   -r RATE  calls per second in each thread; without it, flat out
 *   -p       pin thread T to the Tth CPU that is allowed, going round
 *   -w       once all threads exist, print "ready" and wait for a byte on standard input
 */
#include "workload.h"

#include <pthread.h>
#include <sched.h>
#include <stdbool.h>

enum {
	FIRST_FD = 1000000,
	MAX_THREADS = 4096
};

struct storm {
	uint64_t calls, rate_hz;
	bool pinned;
	pthread_barrier_t start;
};

struct caller {
	struct storm *storm;
	pthread_t thread;
	int index;
};

static void pin_to_nth_cpu(int n)
{
	cpu_set_t cpus;
	size_t cpu = 0;

	if (sched_getaffinity(0, sizeof(cpus), &cpus))
		abort();
	for (n %= CPU_COUNT(&cpus); !CPU_ISSET(cpu, &cpus) || n-- > 0;)
		cpu++;
	CPU_ZERO(&cpus);
	CPU_SET(cpu, &cpus);
	if (sched_setaffinity(0, sizeof(cpus), &cpus))
		abort();
}

static void sleep_until(uint64_t time_ns)
{
	struct timespec until = { (time_t)(time_ns / WORKLOAD_NS_PER_SECOND),
				  (long)(time_ns % WORKLOAD_NS_PER_SECOND) };

	while (workload_clock_ns(CLOCK_MONOTONIC) < time_ns)
		clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, NULL);
}

static void *storm_thread(void *argument)
{
	const struct caller *caller = argument;
	struct storm *storm = caller->storm;

	if (storm->pinned)
		pin_to_nth_cpu(caller->index);
	pthread_barrier_wait(&storm->start);

	uint64_t start_ns = workload_clock_ns(CLOCK_MONOTONIC);
	for (uint64_t number = 0; number < storm->calls; number++) {
		if (storm->rate_hz)
			sleep_until(start_ns + number * WORKLOAD_NS_PER_SECOND / storm->rate_hz);
		lseek(FIRST_FD + caller->index, (off_t)number, SEEK_SET);
	}
	return NULL;
}

static int usage(void)
{
	fprintf(stderr, "usage: storm [-w] [-p] [-r RATE] THREADS CALLS (1 to %d threads)\n", MAX_THREADS);
	return 2;
}

int main(int argc, char **argv)
{
	static struct caller callers[MAX_THREADS];
	static struct storm storm;
	bool waits = false;

	for (int option; (option = getopt(argc, argv, "wpr:")) != -1;) {
		if (option == 'w')
			waits = true;
		else if (option == 'p')
			storm.pinned = true;
		else if (option == 'r')
			storm.rate_hz = workload_number(optarg);
		else
			return usage();
	}
	if (argc - optind != 2)
		return usage();
	uint64_t threads = workload_number(argv[optind]);
	if (threads < 1 || threads > MAX_THREADS)
		return usage();
	storm.calls = workload_number(argv[optind + 1]);

	pthread_barrier_init(&storm.start, NULL, (unsigned)threads + 1);
	for (int i = 0; i < (int)threads; i++) {
		callers[i] = (struct caller){ .storm = &storm, .index = i };
		if (pthread_create(&callers[i].thread, NULL, storm_thread, &callers[i]))
			abort();
	}
	if (waits)
		workload_wait_for_go();
	pthread_barrier_wait(&storm.start);
	for (uint64_t i = 0; i < threads; i++)
		pthread_join(callers[i].thread, NULL);
	return 0;
}
