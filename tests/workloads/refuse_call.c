/*
 * refuse_call NAME COMMAND... - runs the command where a system call fails with EPERM, as in a default container.
 */
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

static uint32_t number_of(const char *name)
{
	if (strcmp(name, "perf_event_open") == 0)
		return SYS_perf_event_open;
	if (strcmp(name, "io_uring_setup") == 0)
		return SYS_io_uring_setup;
	return strcmp(name, "io_uring_enter") == 0 ? SYS_io_uring_enter : 0;
}

int main(int argc, char **argv)
{
	const uint32_t number = argc > 2 ? number_of(argv[1]) : 0;
	struct sock_filter rules[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, number, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};
	const struct sock_fprog filter = { sizeof(rules) / sizeof(rules[0]), rules };

	if (number && prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
	    prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0)
		execvp(argv[2], argv + 2);
	perror("refuse_call perf_event_open|io_uring_setup|io_uring_enter COMMAND...");
	return 2;
}
