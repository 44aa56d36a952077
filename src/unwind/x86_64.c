#include "unwind/arch.h"

#include <elf.h>

enum {
	RAX,
	RDX,
	RCX,
	RBX,
	RSI,
	RDI,
	RBP,
	RSP,
	R8,
	R9,
	R10,
	R11,
	R12,
	R13,
	R14,
	R15,
	RIP
};

/* The flags and six segment registers lie in between. */
static const int8_t from_perf[] = { RAX, RBX, RCX, RDX, RSI, RDI, RBP, RSP, RIP, -1,  -1,  -1,
				    -1,	 -1,  -1,  -1,	R8,  R9,  R10, R11, R12, R13, R14, R15 };

const struct unwind_arch unwind_x86_64 = {
	.elf_machine = EM_X86_64,
	.pc = RIP,
	.sp = RSP,
	.fp = RBP,
	.return_address = RIP,
	.preserved = REGISTER_BIT(RBX) | REGISTER_BIT(RBP) | REGISTER_BIT(R12) | REGISTER_BIT(R13) | REGISTER_BIT(R14) |
		     REGISTER_BIT(R15),
	.from_perf = from_perf,
	.perf_count = ARRAY_SIZE(from_perf),
	.address_bits = { 64 },
	.call_bytes = 8,
	.syscall_bytes = 2,
	.syscall_pc = RCX,
	.syscall_result = RAX,
	.plt_header_bytes = 16,
	.plt_unchanged_bytes = 9, /* a push ends at 11, or at 9 after an endbr64 */
};
