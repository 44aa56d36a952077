/*
 * spin [-w] MILLISECONDS - uses that much CPU time in spin_hot(), called by spin_outer(), called by main().
 *
 * 0 milliseconds spins until a signal ends it. With -w it first prints "ready" and waits for a byte on standard input.
 */
#include "workload.h"

#include <stdbool.h>
#include <string.h>

void spin_hot(void);
void spin_outer(uint64_t cpu_ns);

/* The counter is volatile so that the loop stays, and an array so that even this leaf has a stack frame. */
__attribute__((noinline)) void spin_hot(void)
{
	volatile uint32_t counter[64];

	for (counter[0] = 0; counter[0] < 200000; counter[0]++)
		continue;
}

__attribute__((noinline)) void spin_outer(uint64_t cpu_ns)
{
	uint64_t start_ns = workload_clock_ns(CLOCK_THREAD_CPUTIME_ID);

	while (!cpu_ns || workload_clock_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns < cpu_ns)
		spin_hot();
}

int main(int argc, char **argv)
{
	bool waits = argc > 1 && strcmp(argv[1], "-w") == 0;

	if (argc != (waits ? 3 : 2)) {
		fputs("usage: spin [-w] MILLISECONDS\n", stderr);
		return 2;
	}
	uint64_t cpu_ms = workload_number(argv[argc - 1]);
	if (waits)
		workload_wait_for_go();
	spin_outer(cpu_ms * 1000000);
	return 0;
}
