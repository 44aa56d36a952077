/*
 * remapper anon|file COUNT - runs a loop from a mapping of its own, before and after making COUNT short-lived ones like
 * it.
 *
 * The loop's mapping comes after COUNT others too. It prints the loop's address after each run, and waits for a line.
 */
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#define STRIDE_BYTES (128 * 1024)
#define CODE_BYTES 4096
#define PAUSE_EVERY 500 /* so that the rings do not overflow */

__attribute__((noinline, aligned(CODE_BYTES))) static void loop(void)
{
	for (volatile int i = 0; i < 1000000; i++)
		;
}

static char *next_place = (char *)(uintptr_t)0x1000000000;

static void *map_next(int fd, int protection)
{
	void *place =
		mmap(next_place, CODE_BYTES, protection, MAP_PRIVATE | MAP_FIXED | (fd < 0 ? MAP_ANONYMOUS : 0), fd, 0);

	if (place == MAP_FAILED)
		exit(1);
	next_place += STRIDE_BYTES;
	return place;
}

static void churn(int fd, long count)
{
	for (long i = 0; i < count; i++) {
		munmap(map_next(fd, PROT_READ | PROT_EXEC), CODE_BYTES);
		if (i % PAUSE_EVERY == 0)
			usleep(1000);
	}
}

static void run(void *code)
{
	for (const clock_t end = clock() + CLOCKS_PER_SEC / 20; clock() < end;)
		((void (*)(void))(uintptr_t)code)();
}

static void say_and_wait(const void *code)
{
	printf("%p\n", code);
	fflush(stdout);
	for (int got = 0; got != '\n' && got != EOF;)
		got = getchar();
}

int main(int argc, char **argv)
{
	if (argc != 3)
		return 2;

	const int fd = strcmp(argv[1], "file") == 0 ? open("/proc/self/exe", O_RDONLY) : -1;
	const long count = strtol(argv[2], NULL, 10);
	churn(fd, count);

	char *code = map_next(fd, PROT_READ | PROT_WRITE);
	memcpy(code, (const void *)(uintptr_t)loop, 256);
	__builtin___clear_cache(code, code + CODE_BYTES);
	if (mprotect(code, CODE_BYTES, PROT_READ | PROT_EXEC) < 0)
		return 1;
	run(code);
	say_and_wait(code);
	churn(fd, count);
	say_and_wait(code);
	run(code);
	return 0;
}
