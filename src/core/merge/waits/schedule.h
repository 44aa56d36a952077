/*
 * schedule.h - the times in the stream at which waits cease to be counted, and are counted again: pauses and gaps.
 *
 * Gaps of different rings that the stream has not yet passed are joined into one.
 * Threads: one that gives orders; a reader for each gap report; and the merger, which makes the last three calls.
 */
#ifndef FASTREC_CORE_MERGE_WAITS_SCHEDULE_H
#define FASTREC_CORE_MERGE_WAITS_SCHEDULE_H

#include "core/merge/waits/waits.h"
#include "core/ring/gap.h"

struct wait_schedule;

/* Returns 0 or -ENOMEM. */
int wait_schedule_create(struct wait_schedule **out, size_t lane_count);
void wait_schedule_destroy(struct wait_schedule *schedule); /* NULL is fine. */

struct gap_report *wait_schedule_gaps(struct wait_schedule *schedule, size_t lane);

/* Orders a pause or its end. Times never fall. Returns 0 or -ENOMEM. */
int wait_schedule_order(struct wait_schedule *schedule, enum waits_step step, uint64_t time_ns);

/* The last pause; and a gap that ends at time_ns, and whose beginning is not known. */
void wait_schedule_order_end(struct wait_schedule *schedule, uint64_t time_ns);
void wait_schedule_order_gap(struct wait_schedule *schedule, uint64_t time_ns);

/* Takes in what is new. Call it after loading the watermarks. Returns whether a gap has ended, in real time. */
bool wait_schedule_refresh(struct wait_schedule *schedule);

/* When the next step is due, or TIME_NEVER; and takes that step off the schedule. */
uint64_t wait_schedule_next_ns(const struct wait_schedule *schedule);
enum waits_step wait_schedule_take(struct wait_schedule *schedule);

#endif
