/*
 * merge.h - pulls the records of many lanes out in time order. It does no I/O and never waits.
 *
 * Release rule: a round yields every record older than its horizon. The caller takes the horizon from the lanes'
 * watermarks, before the round begins, so nothing older can still be on its way. Equal times go by lane number, then
 * by order within the lane. A record that breaks its lane's promise comes out as soon as it is seen.
 *
 * Threads: one, which is the consumer of every lane.
 * Memory:  all taken by merge_create().
 */
#ifndef FASTREC_SORT_MERGE_H
#define FASTREC_SORT_MERGE_H

#include "sort/lane.h"

#define MERGE_MAX_ENTRIES 4096	       /* of one pull, which then stays in the cache */
#define MERGE_LOOK_AHEAD 24	       /* so many places after a pull may be read, for prefetching */
#define MERGE_MEMORY_BYTES (130 * KIB) /* and a few words for each lane */

struct merge;

/* Returns 0 or -ENOMEM. The array is copied; the lanes must outlive the merge. */
int merge_create(struct merge **out, struct lane *const *lanes, size_t count);
void merge_destroy(struct merge *merge); /* NULL is fine. */

void merge_begin(struct merge *merge, uint64_t horizon_ns); /* a round */

/*
 * Pops up to max entries, from 1 to MERGE_MAX_ENTRIES. Returns how many; 0 when the round is over. Each is valid until
 * it is released. The array is the caller's until the next pull.
 */
size_t merge_pull(struct merge *merge, const struct lane_entry ***out, size_t max);

/* Calls lane_release() on every lane. */
void merge_release(struct merge *merge);

#endif
