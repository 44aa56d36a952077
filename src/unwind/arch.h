/*
 * arch.h - what unwinding needs to know of an architecture. Each is a file that builds on any host.
 *
 * Registers have their DWARF numbers.
 */
#ifndef FASTREC_UNWIND_ARCH_H
#define FASTREC_UNWIND_ARCH_H

#include "base/util.h"

#include <stdbool.h>

#define UNWIND_REGISTERS 47 /* up to arm64's VG */
#define REGISTER_BIT(number) (UINT64_C(1) << (number))

struct unwind_arch {
	uint16_t elf_machine;
	uint8_t pc, sp, fp;
	uint8_t return_address; /* the column of the rules that gives the caller's pc */
	uint64_t preserved;	/* the registers that a call leaves as they were */

	const int8_t *from_perf; /* by the bit of sample_regs_user: the register, or -1 */
	size_t perf_count;

	/* The widths that an address may have, widest first, ending with 0. Higher bits may be a signature. */
	uint8_t address_bits[5];

	/* What a call pushes. With 0 the return address is in a register, and a frame record can lie anywhere. */
	uint8_t call_bytes;

	/* The length of a system call, and the registers that it leaves its next pc and its result in; or zeros. */
	uint8_t syscall_bytes, syscall_pc, syscall_result;

	/* In a .plt without rules: the size of its first entry, and how far into another the stack is as the call left
	 * it. */
	uint8_t plt_header_bytes, plt_unchanged_bytes;

	/*
	 * If the vdso's rules are unusable: the code that ends a signal there, and where that finds registers
	 * 0 to pc.
	 */
	uint64_t vdso_sigreturn_code;
	uint32_t signal_registers_offset;
};

extern const struct unwind_arch unwind_x86_64, unwind_arm64;

/* By the name that uname() gives. NULL if its stacks cannot be unwound. */
const struct unwind_arch *unwind_arch_named(const char *name);

/* The one that this program was built for, or NULL. */
const struct unwind_arch *unwind_host_arch(void);

#endif
