#include "unwind/arch.h"

#include <elf.h>

enum {
	X19 = 19,
	FP = 29,
	LR,
	SP,
	PC,
	VG = 46
};

#define SIGINFO_BYTES 128
#define MCONTEXT_OFFSET 176 /* in a ucontext; the address of a fault comes first in it */

static const int8_t from_perf[] = { 0,	1,  2,	3,  4,	5,  6,	7,  8,	9,  10, 11, 12, 13, 14, 15,
				    16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, FP, LR, SP,
				    PC, -1, -1, -1, -1, -1, -1, -1, -1, -1, -1, -1, -1, -1, VG };

const struct unwind_arch unwind_arm64 = {
	.elf_machine = EM_AARCH64,
	.pc = PC,
	.sp = SP,
	.fp = FP,
	.return_address = LR,
	.preserved = (REGISTER_BIT(LR) - REGISTER_BIT(X19)) | REGISTER_BIT(VG),
	.from_perf = from_perf,
	.perf_count = ARRAY_SIZE(from_perf),
	.address_bits = { 48, 47, 42, 39 },
	.plt_header_bytes = 32,
	.plt_unchanged_bytes = 16,
	.vdso_sigreturn_code = UINT64_C(0xd4000001d2801168), /* mov x8, #139; svc #0 */
	.signal_registers_offset = SIGINFO_BYTES + MCONTEXT_OFFSET + 8,
};
