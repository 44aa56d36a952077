/*
 * changes.h - the rows of two recordings side by side, by the size of their change.
 */
#ifndef FASTREC_PROFILE_CHANGES_H
#define FASTREC_PROFILE_CHANGES_H

#include "profile/pairs.h"
#include "profile/rows.h"

struct change {
	struct row row;		  /* only its keys; its `event` is a place in the pairs */
	struct weight weights[2]; /* by side; with children, if the rows have them */
	double values[2];	  /* on the pair's basis */
};

struct changes {
	const struct rows *rows;
	struct pairs pairs;
	struct change *list; /* by pair, and then the largest change first, up or down */
	size_t count;
};

/* The rows span builds, and outlive the changes. Returns 0 or -ENOMEM; either way, changes_free() must follow. */
int changes_find(struct changes *out, const struct profile *profile, const struct rows *rows);
void changes_free(struct changes *changes); /* Zeroed memory is fine. */

/* The first change after `at` that is of another pair, or the count. */
size_t changes_end_of_pair(const struct changes *changes, size_t at);

static inline double change_of(const struct change *change)
{
	return change->values[SIDE_B] - change->values[SIDE_A];
}

/* A side's value for all that the pair's rows hold. */
double changes_total(const struct changes *changes, const struct profile *profile, const struct pair *pair,
		     enum side side);

#endif
