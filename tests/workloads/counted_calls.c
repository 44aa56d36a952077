/*
 * counted_calls - makes a known number of several system calls.
 *
 * It calls getppid() 300 times and uname() 25 times, fails in 40 of 50 calls of dup(), sleeps three times for 20 ms,
 * and starts two children that exit at once.
 */
#include "workload.h"

#include <sys/utsname.h>
#include <sys/wait.h>

int main(void)
{
	struct utsname names;

	for (int i = 0; i < 300; i++)
		getppid();
	for (int i = 0; i < 25; i++)
		uname(&names);
	for (int i = 0; i < 50; i++)
		workload_must((dup(i < 40 ? 987654 : STDERR_FILENO) < 0) == (i < 40), "dup");
	for (int i = 0; i < 3; i++)
		nanosleep(&(struct timespec){ .tv_nsec = 20000000 }, NULL);
	for (int i = 0; i < 2; i++) {
		const pid_t child = fork();

		if (!child)
			_exit(0);
		workload_must(child > 0 && waitpid(child, NULL, 0) == child, "fork");
	}
	return 0;
}
