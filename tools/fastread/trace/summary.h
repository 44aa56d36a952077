/*
 * summary.h - adds up the calls, errors and times of each system call.
 *
 * Memory: a row for each name, and up to SUMMARY_MAX_DOUBTFUL calls whose times a loss may yet put in doubt.
 */
#ifndef FASTREAD_TRACE_SUMMARY_H
#define FASTREAD_TRACE_SUMMARY_H

#include "base/container/intern.h"
#include "fastread/trace/syscalls.h"

#define SUMMARY_MAX_DOUBTFUL (512 * 1024)

struct summary_row {
	const char *name; /* the key; NULL in the total */
	uint64_t calls, errors;
	uint64_t untimed; /* of `calls`, those that lack their entry or exit, or that a loss put in doubt */
	uint64_t total_ns, worst_ns;
};

/* Set the first field and zero the rest. */
struct summary {
	uint64_t least_ns; /* calls that are not known to have lasted this long are left out */

	uint64_t first_date_ns, last_date_ns; /* of the calls, or 0; the caller keeps them */

	struct intern rows;
	struct summary_row total; /* after summary_finish() */
	uint64_t left_out;	  /* untimed calls that may have lasted least_ns */
	struct buf doubtful;
};

void summary_free(struct summary *summary);
bool summary_has_failed(const struct summary *summary); /* Memory ran out. */

/* now_ns must not decrease between two calls of summary_settle(). */
void summary_add(struct summary *summary, const struct call *call, uint64_t now_ns);

/* Records were lost after that time: the calls added since count as untimed. */
void summary_doubt(struct summary *summary, uint64_t after_ns);

/* No later loss concerns the calls so far. */
void summary_settle(struct summary *summary);

/* Returns the rows that have calls, by total time, and *count. Nothing may be added after it. */
const struct summary_row *summary_finish(struct summary *summary, size_t *count);

#endif
