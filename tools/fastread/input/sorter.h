/*
 * sorter.h - puts the records of a file that perf wrote in time order.
 *
 * perf copies one ring after another, and ends each round with a marker. A marker promises that nothing after it is
 * older than the newest record before the previous marker. Each record joins the first lane that it leaves in order, so
 * there are about as many lanes as rings, records of equal time keep their order, and the recorder's merge does the
 * rest.
 *
 * A backward ring, of `perf record --overwrite`, is stored newest first and only at the end. Its records would need a
 * lane each, so they wait in a pile that is sorted once.
 *
 * Memory: two rounds of records. A file without markers is one round, and so is all from the first backward record on.
 */
#ifndef FASTREAD_INPUT_SORTER_H
#define FASTREAD_INPUT_SORTER_H

#include "sort/merge.h"

#include <linux/perf_event.h>

#define SORTER_MAX_LANES 2048

struct sorter;

/* It will hold at most limit_bytes of records. Returns 0 or -ENOMEM. */
int sorter_create(struct sorter **out, uint64_t limit_bytes);
void sorter_destroy(struct sorter *sorter); /* NULL is fine. */

/*
 * Copies a record. Returns 0, -ENOMEM, or -ENOSPC if there is no room: release all, take all, and add it again.
 * Call it, and the two that release, only while sorter_take() has nothing to give.
 */
int sorter_add(struct sorter *sorter, const struct perf_event_header *record, uint64_t time_ns, uint32_t tag);

/* The same for a record of a backward ring. */
int sorter_add_backward(struct sorter *sorter, const struct perf_event_header *record, uint64_t time_ns, uint32_t tag);

/* Each returns 0 or -ENOMEM. */
int sorter_end_round(struct sorter *sorter);
int sorter_release_all(struct sorter *sorter);

/* The oldest released record, valid until the next call of any kind; NULL if there is none. */
const struct lane_entry *sorter_take(struct sorter *sorter);

#endif
