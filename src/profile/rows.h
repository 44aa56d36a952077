/*
 * rows.h - a profile summed by sort keys, in the order in which it is shown.
 */
#ifndef FASTREC_PROFILE_ROWS_H
#define FASTREC_PROFILE_ROWS_H

#include "base/container/dictionary.h"
#include "profile/profile.h"
#include "profile/sort_keys.h"

struct grouping {
	struct sort_keys keys;
	bool with_children; /* a sample also counts, once, for each row that one of its callers belongs to */
	bool hides_idle;    /* idle time is in no row, unless an event has nothing else */
	/* Names leave out what differs between builds and runs: inlining, a copy's suffix, a folder, a JIT's pid. */
	bool spans_builds;
};

/* What the keys do not ask for is 0 or NULL. Equal names have equal addresses. */
struct row {
	struct profile_thread thread;
	struct profile_frame frame;
	struct weight self;
	struct weight total; /* with its children; else the same */
};

struct rows {
	const struct grouping *grouping;
	struct row *list; /* by event, and then the heaviest first */
	size_t count;
	struct weight *idle; /* by event: what was left out */
	struct dictionary names;
};

/* What a profile needs for it. */
uint32_t rows_details(const struct grouping *grouping);

/* The grouping must outlive the rows. Returns 0 or -ENOMEM; either way, rows_free() must follow. */
int rows_sum(struct rows *out, const struct profile *profile, const struct grouping *grouping);
void rows_free(struct rows *rows);

/* The first row after `at` that is of another event, or the count. */
size_t rows_end_of_event(const struct rows *rows, size_t at);

/* An order by names and numbers alone, so that it is the same in every run. */
int rows_compare_keys(const struct row *a, const struct row *b);

/* The CPU mode as `perf report` marks it, such as 'k', and as a word, such as "kernel". */
char mode_mark(const struct profile_frame *frame);
const char *mode_name(const struct profile_frame *frame);

#endif
