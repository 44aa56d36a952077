/*
 * twins.h - drops the second copy of records from threads that hold an event twice.
 *
 * A thread born during an attach may inherit an event and then be attached to as well, and its descendants inherit
 * both. For those threads, the first id seen for each event on each CPU is the one that is kept.
 * Threads: one.
 */
#ifndef FASTREC_CORE_MERGER_TWINS_H
#define FASTREC_CORE_MERGER_TWINS_H

#include "base/map64.h"
#include "io/record.h"

/* Zeroed memory, with sample_type set, suspects nobody. */
struct twins {
	uint64_t sample_type;
	struct map64 suspects; /* tid -> struct map64 *, from a tag to the id that is kept */
};

void twins_free(struct twins *twins);

/* Returns 0 or -ENOMEM. */
int twins_suspect(struct twins *twins, uint32_t tid);

/* Records come in time order, tagged with their events. Returns 1 for a second copy, 0 for others, or -ENOMEM. */
int twins_check(struct twins *twins, const struct perf_event_header *record, uint32_t tag);

#endif
