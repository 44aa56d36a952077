/*
 * measures.h - what a flame graph's widths can stand for: one event, or the time on and off the CPU together.
 */
#ifndef FASTREC_PROFILE_FLAME_MEASURES_H
#define FASTREC_PROFILE_FLAME_MEASURES_H

#include "profile/profile.h"

#define NO_EVENT UINT32_MAX

enum side {
	SIDE_A, /* the baseline, which only a diff has */
	SIDE_B,
	SIDE_COUNT,
};

struct measure {
	const char *name;		/* of B's event; NULL for the sum of two */
	uint32_t events[SIDE_COUNT][2]; /* or NO_EVENT. In a sum, the second is the wait */
	bool counts_ns, is_wait;
	bool has_idle; /* it has both idle samples and others */
};

struct measures {
	struct measure *list; /* in a diff, only what both sides have */
	uint32_t count;
	uint32_t first; /* the one to show first */
};

/* Returns 0 or -ENOMEM. Either way, the caller frees `list`. */
int measures_find(struct measures *out, const struct profile *profile, bool is_diff, bool prefers_sum);

/* The side on which the event counts for the measure, or SIDE_COUNT. */
static inline enum side measure_side(const struct measure *measure, uint32_t event)
{
	for (enum side side = SIDE_A; side < SIDE_COUNT; side++) {
		if (measure->events[side][0] == event || measure->events[side][1] == event)
			return side;
	}
	return SIDE_COUNT;
}

/* Some recorders leave the period 0. */
static inline uint64_t cell_weight(const struct profile_event *event, const struct profile_cell *cell)
{
	return event->period || event->is_wait ? cell->period : cell->samples;
}

#endif
