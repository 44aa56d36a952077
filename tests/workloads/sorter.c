/*
 * sorter MILLISECONDS - uses that much CPU time in libc's qsort(), and in the comparisons that it calls back for.
 */
#include "workload.h"

#define COUNT 20000

static int compare(const void *a, const void *b)
{
	return (*(const uint32_t *)a > *(const uint32_t *)b) - (*(const uint32_t *)a < *(const uint32_t *)b);
}

int main(int argc, char **argv)
{
	static uint32_t numbers[COUNT];
	const uint64_t start_ns = workload_clock_ns(CLOCK_PROCESS_CPUTIME_ID); /* the exec has used some */
	const uint64_t until_ns = start_ns + (argc == 2 ? workload_number(argv[1]) * 1000000 : 0);

	while (workload_clock_ns(CLOCK_PROCESS_CPUTIME_ID) < until_ns) {
		for (uint32_t i = 0; i < COUNT; i++)
			numbers[i] = i * 2654435761U;
		qsort(numbers, COUNT, sizeof(*numbers), compare);
	}
	return 0;
}
