/*
 * arch.h - everything that depends on the processor's architecture.
 */
#ifndef FASTREC_BASE_ARCH_H
#define FASTREC_BASE_ARCH_H

#include "base/util.h"

#include <stdbool.h>

#define PREFETCH_BYTES 1024

/* gcc takes a function that only prefetches to have no effect, and drops calls that it has not inlined by then. */
#define PREFETCHER __attribute__((always_inline)) static inline

/* For a stream of records, called once for each: asks for as many bytes, some records further on. */
PREFETCHER void prefetch_for_reading(const void *record, size_t size)
{
	const uint8_t *ahead = (const uint8_t *)record + PREFETCH_BYTES;

	__builtin_prefetch(ahead);
	__builtin_prefetch(ahead + 64);
	/* The processor finds its own way through a long one. */
	for (size_t at = 128; UNLIKELY(at < size) && size < PREFETCH_BYTES; at += 128) {
		__builtin_prefetch(ahead + at);
		__builtin_prefetch(ahead + at + 64);
	}
}

/* For a stream of small records that are written: takes two lines away from the CPU that read them last. */
PREFETCHER void prefetch_for_writing(const void *at)
{
#if defined(__x86_64__) /* where compilers leave that out, for the sake of processors from before 2006 */
	__asm__ volatile("prefetchw %c1(%0); prefetchw %c1+64(%0)" : : "r"(at), "i"(PREFETCH_BYTES));
#else
	__builtin_prefetch((const uint8_t *)at + PREFETCH_BYTES, 1);
	__builtin_prefetch((const uint8_t *)at + PREFETCH_BYTES + 64, 1);
#endif
}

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
