/*
 * bpf_spin NAME - loads a BPF program of that name, prints "ready", and runs it until a signal comes.
 */
#include "workload.h"

#include <linux/bpf.h>
#include <string.h>
#include <sys/syscall.h>

enum {
	STEPS = 2000
};

static int load(const char *name)
{
	static struct bpf_insn code[STEPS + 2];
	union bpf_attr attr;

	code[0] = (struct bpf_insn){ .code = BPF_ALU64 | BPF_MOV | BPF_K, .imm = 1 };
	for (size_t i = 1; i <= STEPS; i++)
		code[i] = (struct bpf_insn){ .code = BPF_ALU64 | BPF_MUL | BPF_K, .imm = 3 };
	code[STEPS + 1] = (struct bpf_insn){ .code = BPF_JMP | BPF_EXIT };

	memset(&attr, 0, sizeof(attr));
	attr.prog_type = BPF_PROG_TYPE_SOCKET_FILTER;
	attr.insns = (uintptr_t)code;
	attr.insn_cnt = STEPS + 2;
	attr.license = (uintptr_t) "";
	snprintf(attr.prog_name, sizeof(attr.prog_name), "%s", name);
	return (int)syscall(SYS_bpf, BPF_PROG_LOAD, &attr, sizeof(attr));
}

int main(int argc, char **argv)
{
	static const char packet[64];
	union bpf_attr attr;

	if (argc != 2) {
		fputs("usage: bpf_spin NAME\n", stderr);
		return 2;
	}
	const int program = load(argv[1]);
	if (program >= 0) {
		puts("ready");
		fflush(stdout);
		do {
			memset(&attr, 0, sizeof(attr));
			attr.test.prog_fd = (uint32_t)program;
			attr.test.data_in = (uintptr_t)packet;
			attr.test.data_size_in = sizeof(packet);
			attr.test.repeat = 1000;
		} while (syscall(SYS_bpf, BPF_PROG_TEST_RUN, &attr, sizeof(attr)) == 0);
	}
	perror("bpf");
	return 1;
}
