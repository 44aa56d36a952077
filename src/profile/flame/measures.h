/*
 * measures.h - what a flame graph's widths can stand for: one event, or the time on and off the CPU together.
 */
#ifndef FASTREC_PROFILE_FLAME_MEASURES_H
#define FASTREC_PROFILE_FLAME_MEASURES_H

#include "profile/pairs.h"

#define NO_EVENT UINT32_MAX
#define SIDE_COUNT 2 /* only a diff has SIDE_A */

struct measure_side {
	uint32_t events[2]; /* or NO_EVENT. In a sum, the second is the wait */
	const char *name;   /* NULL in a sum */
	bool counts_ns;
	double scale; /* in a diff by BASIS_PER_SECOND or BASIS_TOTAL, as in struct pair */
};

struct measure {
	struct measure_side sides[SIDE_COUNT];
	enum basis basis;
	bool is_wait;
	bool counts_samples; /* as the recorder left the periods 0 */
	bool has_idle;	     /* it has both idle samples and others */
};

struct measures {
	struct measure *list; /* in a diff, only what both sides have */
	uint32_t count;
	uint32_t first; /* the one to show first */
};

/* Returns 0 or -ENOMEM. Either way, the caller frees `list`. */
int measures_find(struct measures *out, const struct profile *profile, bool is_diff, bool prefers_sum);

static inline bool measure_has(const struct measure *measure, enum side side, uint32_t event)
{
	return measure->sides[side].events[0] == event || measure->sides[side].events[1] == event;
}

#endif
