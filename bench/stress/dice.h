/*
 * dice.h - quick random numbers that a seed replays (SplitMix64).
 */
#ifndef FASTREC_BENCH_STRESS_DICE_H
#define FASTREC_BENCH_STRESS_DICE_H

#include <stdint.h>

/* A fixed, random-looking function of value. */
static inline uint64_t scramble(uint64_t value)
{
	value = (value ^ value >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
	value = (value ^ value >> 27) * UINT64_C(0x94d049bb133111eb);
	return value ^ value >> 31;
}

static inline uint64_t dice_roll(uint64_t *state)
{
	return scramble(*state += UINT64_C(0x9e3779b97f4a7c15));
}

/* From 0 to below limit, which is at most 2^32. */
static inline uint32_t dice_below(uint64_t *state, uint64_t limit)
{
	return (uint32_t)((dice_roll(state) >> 32) * limit >> 32);
}

#endif
