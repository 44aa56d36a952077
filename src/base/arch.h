/*
 * arch.h - everything that depends on the processor's architecture.
 */
#ifndef FASTREC_BASE_ARCH_H
#define FASTREC_BASE_ARCH_H

#include "base/util.h"

#include <stdbool.h>

struct named_bits {
	const char *name; /* NULL ends a table */
	uint64_t bits;
};

/* The registers that a sample can hold, each with its bit of sample_regs_user. None on an unknown architecture. */
const struct named_bits *arch_registers(void);
uint64_t arch_all_registers(void);

/* The instruction and stack pointers, without which no stack dump can be unwound. */
uint64_t arch_unwinding_registers(void);

/* What names the caller of a leaf function that has no frame of its own; 0 where the stack does. */
uint64_t arch_link_register(void);

/* Whether a sample's weight has several parts (PERF_SAMPLE_WEIGHT_STRUCT). */
bool arch_has_weight_parts(void);

/* The length that the kernel wants for a breakpoint on an instruction. */
uint64_t arch_instruction_breakpoint_bytes(void);

/* Reads the counter that the kernel's own clock is made from. Returns false where a program cannot. */
bool arch_read_cycles(uint64_t *cycles);

#endif
