/*
 * blocker MILLISECONDS - one thread is blocked that long in block_long(). Another, `napper`, sleeps 100 times in
 * nap_often(), for a tenth of that in all.
 *
 * It prints the nanoseconds that each of the two functions spent off the CPU, in that order, and then all that
 * nap_often() took. The kernel may count the time from a wake-up to the switch as time on the CPU.
 */
#include "workload.h"

#include <inttypes.h>
#include <pthread.h>
#include <sys/prctl.h>

#define NAPS 100
#define STEP __attribute__((noinline)) void

STEP block_long(void);
STEP nap_often(void);

static uint64_t block_ns, blocked_ns, napped_ns, naps_took_ns;

static uint64_t off_cpu_ns(void)
{
	return workload_clock_ns(CLOCK_MONOTONIC) - workload_clock_ns(CLOCK_THREAD_CPUTIME_ID);
}

/* Returns the time off the CPU. libc has no frame pointers, so a chain that follows them lacks this function. */
static __attribute__((noinline)) uint64_t sleep_for(uint64_t time_ns)
{
	const uint64_t start_ns = off_cpu_ns();
	struct timespec left = { (time_t)(time_ns / WORKLOAD_NS_PER_SECOND), (long)(time_ns % WORKLOAD_NS_PER_SECOND) };

	while (nanosleep(&left, &left))
		continue;
	return off_cpu_ns() - start_ns;
}

STEP block_long(void)
{
	blocked_ns += sleep_for(block_ns);
}

STEP nap_often(void)
{
	const uint64_t start_ns = workload_clock_ns(CLOCK_MONOTONIC);

	for (int i = 0; i < NAPS; i++)
		napped_ns += sleep_for(block_ns / 10 / NAPS);
	naps_took_ns = workload_clock_ns(CLOCK_MONOTONIC) - start_ns;
}

static void *run_napper(void *unused)
{
	prctl(PR_SET_NAME, "napper");
	nap_often();
	return unused;
}

int main(int argc, char **argv)
{
	pthread_t napper;

	if (argc != 2) {
		fputs("usage: blocker MILLISECONDS\n", stderr);
		return 2;
	}
	block_ns = workload_number(argv[1]) * 1000000;
	workload_must(pthread_create(&napper, NULL, run_napper, NULL) == 0, "pthread_create");
	block_long();
	pthread_join(napper, NULL);
	printf("%" PRIu64 " %" PRIu64 " %" PRIu64 "\n", blocked_ns, napped_ns, naps_took_ns);
	return 0;
}
