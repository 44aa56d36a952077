/*
 * util.h - arithmetic and compiler helpers that every module uses.
 */
#ifndef FASTREC_BASE_UTIL_H
#define FASTREC_BASE_UTIL_H

#include <stddef.h>
#include <stdint.h>
#include <string.h>

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))
#define LIKELY(condition) __builtin_expect(!!(condition), 1)
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define ALWAYS_INLINE __attribute__((always_inline)) inline
#define NEVER_INLINE __attribute__((noinline)) /* for a loop that needs all the registers */
#define PRINTF_LIKE(format_index, first_index) __attribute__((format(printf, format_index, first_index)))

#define KIB UINT64_C(1024)
#define MIB (1024 * KIB)
#define GIB (1024 * MIB)

/* 2^64 over the golden ratio. The top bits of a product with it are a good hash. */
#define GOLDEN_RATIO UINT64_C(0x9e3779b97f4a7c15)

/* Keeps two threads' fields apart. 128, because adjacent 64-byte lines are prefetched in pairs. */
#define CACHE_LINE 128

/* As qsort() wants it. */
static inline int compare_numbers(uint64_t a, uint64_t b)
{
	return (a > b) - (a < b);
}

static inline uint64_t min_u64(uint64_t a, uint64_t b)
{
	return a < b ? a : b;
}

static inline uint64_t max_u64(uint64_t a, uint64_t b)
{
	return a > b ? a : b;
}

static inline uint64_t clamp_u64(uint64_t value, uint64_t low, uint64_t high)
{
	return min_u64(max_u64(value, low), high);
}

/* a - b, or 0 if b is larger. */
static inline uint64_t sub_or_zero(uint64_t a, uint64_t b)
{
	return a > b ? a - b : 0;
}

/* unit is a power of two. */
static inline uint64_t align_up(uint64_t value, uint64_t unit)
{
	return (value + unit - 1) & ~(unit - 1);
}

/* The number of the highest bit that is set. The value must not be 0. */
static ALWAYS_INLINE uint32_t highest_bit(uint64_t value)
{
	return 63 ^ (uint32_t)__builtin_clzll(value);
}

/* The largest power of two not above value, which is not 0. */
static inline uint64_t floor_pow2(uint64_t value)
{
	return UINT64_C(1) << highest_bit(value);
}

/* The smallest power of two not below value, which is at most 2^63. */
static inline uint64_t ceil_pow2(uint64_t value)
{
	return value <= 1 ? 1 : floor_pow2(value - 1) * 2;
}

static inline uint64_t load_u64(const void *from)
{
	uint64_t value;

	memcpy(&value, from, sizeof(value));
	return value;
}

static inline uint32_t load_u32(const void *from)
{
	uint32_t value;

	memcpy(&value, from, sizeof(value));
	return value;
}

static inline void store_u64(void *to, uint64_t value)
{
	memcpy(to, &value, sizeof(value));
}

#endif
