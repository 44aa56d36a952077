/*
 * dedup.h - drops the second copy of records from threads that hold an event twice.
 *
 * A thread born during an attach may inherit an event and then be attached to as well, and its descendants inherit
 * both. For those threads, the first id seen for each event on each CPU is the one that is kept.
 * Threads: one.
 */
#ifndef FASTREC_CORE_MERGE_DEDUP_H
#define FASTREC_CORE_MERGE_DEDUP_H

#include "base/container/map64.h"
#include "io/format/record.h"
#include "sort/lane.h"

/* Zeroed memory, with sample_type set, suspects nobody. */
struct dedup {
	uint64_t sample_type;
	struct map64 suspects; /* tid -> struct map64 *, from a tag to the id that is kept */
	bool failed;	       /* for want of memory; duplicates may have passed since */
};

void dedup_free(struct dedup *dedup);

/* Returns 0 or -ENOMEM. */
int dedup_suspect(struct dedup *dedup, uint32_t tid);

/* Whether a record is a second copy. Records come in time order, tagged with their events. */
bool dedup_drops(struct dedup *dedup, const struct lane_entry *entry);

/* Takes the second copies out of an array, and returns how many are left. With no suspect it looks at none. */
size_t dedup_filter(struct dedup *dedup, const struct lane_entry **entries, size_t count);

#endif
