/*
 * marked STEPS - calls marked_step(0), marked_step(1), ... Each call writes its number once to address 0x10000000.
 */
#include "workload.h"

#include <sys/mman.h>

#define WATCHED ((void *)0x10000000)

void marked_step(uint64_t number);

__attribute__((noinline)) void marked_step(uint64_t number)
{
	*(volatile uint64_t *)WATCHED = number;
}

int main(int argc, char **argv)
{
	/* Populated, so that no write faults and is repeated. */
	const int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE;

	if (argc != 2 || mmap(WATCHED, sizeof(uint64_t), PROT_READ | PROT_WRITE, flags, -1, 0) != WATCHED) {
		fputs("usage: marked STEPS (its address must be free)\n", stderr);
		return 2;
	}
	for (uint64_t number = 0, steps = workload_number(argv[1]); number < steps; number++)
		marked_step(number);
	return 0;
}
