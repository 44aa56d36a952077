/*
 * random.h - the seeded numbers behind every choice in a run.
 */
#ifndef FASTREC_SIM_RANDOM_H
#define FASTREC_SIM_RANDOM_H

#include "base/util.h"

#include <stdbool.h>

struct random {
	uint64_t state;
};

/* The finaliser of SplitMix64. */
static inline uint64_t scramble(uint64_t value)
{
	value = (value ^ value >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
	value = (value ^ value >> 27) * UINT64_C(0x94d049bb133111eb);
	return value ^ value >> 31;
}

static inline uint64_t random_next(struct random *random)
{
	return scramble(random->state += UINT64_C(0x9e3779b97f4a7c15));
}

static inline uint32_t random_below(struct random *random, uint32_t limit)
{
	return (uint32_t)((random_next(random) >> 32) * limit >> 32);
}

/* Never, if odds is 0. */
static inline bool random_one_in(struct random *random, uint64_t odds)
{
	return odds && random_below(random, (uint32_t)odds) == 0;
}

/* From low, which is not 0, to high. Each doubling is about as likely as any other. */
static inline uint64_t random_scale(struct random *random, uint64_t low, uint64_t high)
{
	const uint64_t base = low << random_below(random, (uint32_t)(64 - __builtin_clzll(high / low)));

	return base + random_next(random) % (min_u64(2 * base, high) - base + 1);
}

#endif
