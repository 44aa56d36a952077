/*
 * arch.h - everything that depends on the processor's architecture.
 */
#ifndef FASTREC_BASE_ARCH_H
#define FASTREC_BASE_ARCH_H

#include "base/util.h"

#include <endian.h>
#include <stdbool.h>
#if defined(__x86_64__)
#include <immintrin.h>
#endif

#define PREFETCH_BYTES 2048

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

/* For a record that lies anywhere: its first three cache lines. */
PREFETCHER void prefetch_record(const void *record)
{
	__builtin_prefetch(record);
	__builtin_prefetch((const uint8_t *)record + 64);
	__builtin_prefetch((const uint8_t *)record + 128);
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

/* As differing_bytes(), for any processor. */
static inline uint32_t differing_bytes_by_words(const uint8_t *a, const uint8_t *b)
{
	const uint64_t low_bits = UINT64_C(0x7f7f7f7f7f7f7f7f);
	uint32_t bits = 0;

	for (uint32_t at = 0; at < 32; at += 8) {
		const uint64_t difference = le64toh(load_u64(a + at) ^ load_u64(b + at));
		const uint64_t top_bits = (((difference & low_bits) + low_bits) | difference) & ~low_bits;

		bits |= (uint32_t)(top_bits * UINT64_C(0x0002040810204081) >> 56) << at; /* gathers the eight */
	}
	return bits;
}

/* Compares 32 bytes. Bit N is set if the Nth differ. */
static inline uint32_t differing_bytes(const uint8_t *a, const uint8_t *b)
{
#if defined(__x86_64__)
	const __m128i low = _mm_cmpeq_epi8(_mm_loadu_si128((const void *)a), _mm_loadu_si128((const void *)b));
	const __m128i high =
		_mm_cmpeq_epi8(_mm_loadu_si128((const void *)(a + 16)), _mm_loadu_si128((const void *)(b + 16)));

	return ~((uint32_t)_mm_movemask_epi8(low) | (uint32_t)_mm_movemask_epi8(high) << 16);
#else
	return differing_bytes_by_words(a, b);
#endif
}

/* A function marked so may use newer instructions, and so may be called only if arch_has_wide_vectors(). */
#if defined(__x86_64__)
#define WIDE_VECTORS __attribute__((target("avx2,bmi,bmi2,lzcnt,popcnt")))
#else
#define WIDE_VECTORS
#endif

bool arch_has_wide_vectors(void); /* every processor with AVX2 and BMI2 has the rest too */

WIDE_VECTORS static inline uint32_t differing_bytes_wide(const uint8_t *a, const uint8_t *b)
{
#if defined(__x86_64__)
	return ~(uint32_t)_mm256_movemask_epi8(
		_mm256_cmpeq_epi8(_mm256_loadu_si256((const void *)a), _mm256_loadu_si256((const void *)b)));
#else
	return differing_bytes(a, b);
#endif
}

struct named_bits {
	const char *name; /* NULL ends a table */
	uint64_t bits;
};

/* The registers that a sample can hold, each with its bit of sample_regs_user. None on an unknown architecture. */
const struct named_bits *arch_registers(void);
uint64_t arch_all_registers(void); /* all that every event can give */

/* Those that only sample_regs_intr of a precise hardware event can have besides: x86's XMM0 to XMM15. */
const struct named_bits *arch_simd_registers(void);
uint64_t arch_all_simd_registers(void);

/* Arm's VG, the length of a vector, which unwinding needs on a processor with SVE. Else 0. */
uint64_t arch_vector_registers(void);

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
