/*
 * rows.h - a profile summed by sort keys, in the order in which it is shown.
 */
#ifndef FASTREC_PROFILE_ROWS_H
#define FASTREC_PROFILE_ROWS_H

#include "profile/profile.h"
#include "profile/sort_keys.h"

struct row {
	struct profile_thread thread;
	struct profile_frame frame;
	uint64_t samples, period;
};

struct rows {
	const struct sort_keys *keys;
	struct row *list; /* by event, and then the heaviest first */
	size_t count;
};

/* What a profile needs for these keys. */
uint32_t rows_details(const struct sort_keys *keys);

/* The keys must outlive the rows. Returns 0 or -ENOMEM; either way, rows_free() must follow. */
int rows_sum(struct rows *out, const struct profile *profile, const struct sort_keys *keys);
void rows_free(struct rows *rows);

/* The CPU mode as `perf report` marks it, such as 'k', and as a word, such as "kernel". */
char row_mode_mark(const struct row *row);
const char *row_mode_name(const struct row *row);

#endif
