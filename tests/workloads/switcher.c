/*
 * switcher [-w] [-r RATE] SWITCHES - two threads on one CPU take turns, and each turn ends in one context switch.
 *
 * It prints the nanoseconds that this took, and the switches that the kernel counted meanwhile.
 *   -r RATE  switches per second, 100000 by default: a thread spins until its turn is up. 0 is flat out
 *   -w       once both threads exist, print "ready" and wait for a byte on standard input
 */
#include "workload.h"

#include <inttypes.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <stdbool.h>
#include <sys/resource.h>

static sem_t turns[2];
static uint64_t switches, rate_hz = 100000, start_ns;

void await_turn(uint64_t side);

__attribute__((noinline)) void await_turn(uint64_t side)
{
	while (sem_wait(&turns[side]))
		continue;
}

static void *take_turns(void *own_turn)
{
	const uint64_t side = (uint64_t)((sem_t *)own_turn - turns);

	for (uint64_t turn = side; turn < switches; turn += 2) {
		await_turn(side);
		while (rate_hz &&
		       workload_clock_ns(CLOCK_MONOTONIC) < start_ns + turn * WORKLOAD_NS_PER_SECOND / rate_hz)
			continue;
		sem_post(&turns[!side]);
	}
	return NULL;
}

/* Under SCHED_BATCH, a thread that is woken does not preempt the one that woke it. */
static void share_one_cpu(void)
{
	cpu_set_t cpus;

	CPU_ZERO(&cpus);
	CPU_SET((size_t)sched_getcpu(), &cpus);
	if (sched_setaffinity(0, sizeof(cpus), &cpus) ||
	    pthread_setschedparam(pthread_self(), SCHED_BATCH, &(struct sched_param){ 0 }))
		abort();
}

static long count_switches(void)
{
	struct rusage usage;

	getrusage(RUSAGE_SELF, &usage);
	return usage.ru_nvcsw + usage.ru_nivcsw;
}

static int usage(void)
{
	fputs("usage: switcher [-w] [-r RATE] SWITCHES\n", stderr);
	return 2;
}

int main(int argc, char **argv)
{
	bool waits = false;
	pthread_t other;

	for (int option; (option = getopt(argc, argv, "wr:")) != -1;) {
		if (option == 'w')
			waits = true;
		else if (option == 'r')
			rate_hz = workload_number(optarg);
		else
			return usage();
	}
	if (argc - optind != 1)
		return usage();
	switches = workload_number(argv[optind]);
	share_one_cpu();
	if (sem_init(&turns[0], 0, 0) || sem_init(&turns[1], 0, 0) ||
	    pthread_create(&other, NULL, take_turns, &turns[1]))
		abort();
	if (waits)
		workload_wait_for_go();

	const long before = count_switches();
	start_ns = workload_clock_ns(CLOCK_MONOTONIC);
	sem_post(&turns[0]);
	take_turns(&turns[0]);
	pthread_join(other, NULL);
	printf("%" PRIu64 " %ld\n", workload_clock_ns(CLOCK_MONOTONIC) - start_ns, count_switches() - before);
	return 0;
}
