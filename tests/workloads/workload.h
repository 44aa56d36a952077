/*
 * workload.h - what the recorded test programs share.
 */
#ifndef FASTREC_TESTS_WORKLOAD_H
#define FASTREC_TESTS_WORKLOAD_H

#include <errno.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#define WORKLOAD_NS_PER_SECOND UINT64_C(1000000000)

static inline void workload_must(int succeeded, const char *what)
{
	if (succeeded)
		return;
	perror(what);
	exit(1);
}

static inline void workload_put(int fd, const void *bytes, size_t size)
{
	workload_must(write(fd, bytes, size) == (ssize_t)size, "write");
}

/* Exits unless all of the text is a decimal number. */
static inline uint64_t workload_number(const char *text)
{
	char *end;

	errno = 0;
	uint64_t value = strtoull(text, &end, 10);
	if (errno || *text < '0' || *text > '9' || *end) {
		fprintf(stderr, "'%s' is not a number\n", text);
		exit(2);
	}
	return value;
}

static inline uint64_t workload_clock_ns(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return (uint64_t)now.tv_sec * WORKLOAD_NS_PER_SECOND + (uint64_t)now.tv_nsec;
}

/* Prints "ready", then waits for one byte on standard input, or for its end. */
static inline void workload_wait_for_go(void)
{
	static const char ready[] = "ready\n";
	char byte;

	if (write(STDOUT_FILENO, ready, sizeof(ready) - 1) < 0 || read(STDIN_FILENO, &byte, 1) < 0)
		exit(1);
}

#endif
