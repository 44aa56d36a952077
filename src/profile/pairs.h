/*
 * pairs.h - which event of a baseline stands for which of the other recording, and what makes their weights comparable.
 */
#ifndef FASTREC_PROFILE_PAIRS_H
#define FASTREC_PROFILE_PAIRS_H

#include "profile/profile.h"

#define NO_PAIR UINT32_MAX

enum side {
	SIDE_A, /* the baseline */
	SIDE_B,
};

enum basis {
	BASIS_PER_SECOND, /* of recording */
	BASIS_TOTAL,	  /* both sides are whole commands, so a longer recording is the very change that is sought */
	BASIS_SHARE,	  /* the events count different things, or a side has no length */
};

struct pair {
	uint32_t a, b; /* events */
	enum basis basis;
	bool counts_samples; /* as a side has no periods */
	double scale[2];     /* by side: a weight times this is a value on that basis; a share is from 0 to 1 */
};

struct pairs {
	struct pair *list; /* in the order of A's events */
	size_t count;
	uint32_t *of_event; /* each event's place in the list, or NO_PAIR */
};

/*
 * Pairs events of one name; then those that differ only in modifiers and terms; and then the last two, if each side
 * has one left and they are alike enough. Returns 0 or -ENOMEM; either way, pairs_free() must follow.
 */
int pairs_make(struct pairs *out, const struct profile *profile);
void pairs_free(struct pairs *pairs);

static inline uint64_t pair_weight(const struct pair *pair, uint64_t samples, uint64_t period)
{
	return pair->counts_samples ? samples : period;
}

#endif
