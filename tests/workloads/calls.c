/*
 * calls [-w] - makes a few system calls and page faults whose every detail is known.
 *
 * It prints the address of a fresh mapping and faults on its second page in calls_touch(). It fails to close
 * descriptor 987654, sleeps for 5 ms and calls getppid(). With -w it prints "ready" and waits for a byte on standard
 * input, before the getppid() and again after it.
 */
#include "workload.h"

#include <string.h>
#include <sys/mman.h>

void calls_touch(volatile char *page);

__attribute__((noinline)) void calls_touch(volatile char *page)
{
	*page = 1;
}

int main(int argc, char **argv)
{
	const size_t page_size = (size_t)sysconf(_SC_PAGESIZE);
	const int waits = argc > 1 && strcmp(argv[1], "-w") == 0;
	/* Shared, so that the kernel does not join it to a neighbour. */
	char *pages = mmap(NULL, 2 * page_size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);

	if (pages == MAP_FAILED)
		return 1;
	printf("%p\n", (void *)pages);
	fflush(stdout);
	calls_touch(pages + page_size);
	close(987654);
	nanosleep(&(struct timespec){ .tv_nsec = 5000000 }, NULL);
	if (waits)
		workload_wait_for_go();
	getppid();
	if (waits)
		workload_wait_for_go();
	return 0;
}
