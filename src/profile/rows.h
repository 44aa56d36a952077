/*
 * rows.h - the rows of a profile that is grouped by sort keys, in the order in which they are shown.
 */
#ifndef FASTREC_PROFILE_ROWS_H
#define FASTREC_PROFILE_ROWS_H

#include "profile/profile.h"

/* By event and then the heaviest first, and then NULL. The caller frees the array. NULL if out of memory. */
struct entry **rows_sorted(struct profile *profile);

static inline const struct row_key *row_key_of(const struct entry *row)
{
	return (const void *)row->key;
}

/* The CPU mode as `perf report` marks it, such as 'k', and as a word, such as "kernel". */
char row_mode_mark(const struct row_key *key);
const char *row_mode_name(const struct row_key *key);

#endif
