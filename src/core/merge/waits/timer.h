/*
 * timer.h - private to the waits: turns the time that threads have waited into samples.
 *
 * Waits below the threshold are summed by thread and kind. A sum becomes a sample when it reaches the threshold, with
 * the stack of one of its waits, drawn in proportion to their lengths: always taking the last would give all the time
 * of a regular pattern to one of its waits.
 */
#ifndef FASTREC_CORE_MERGE_WAITS_TIMER_H
#define FASTREC_CORE_MERGE_WAITS_TIMER_H

#include "core/merge/waits/threads.h"
#include "core/merge/waits/waits.h"

/* The owner fills in the first group of fields, keeps the second up to date, and zeroes the rest. */
struct wait_timer {
	const struct waits_config *config;
	struct wait_threads *threads;
	struct wait_sink sink;
	uint64_t threshold_ns;

	bool has_started, is_paused, in_gap;
	uint64_t now_ns;
	uint64_t counted_ns; /* what is older has been counted, or is not to be */

	uint64_t random;
	uint64_t record[RECORD_MAX_BYTES / 8];
};

static inline bool wait_timer_is_running(const struct wait_timer *timer)
{
	return timer->has_started && !timer->is_paused && !timer->in_gap;
}

/* The thread's wait, if it has one, ends now: it becomes a sample, or is added to a sum. */
void wait_timer_end_wait(struct wait_timer *timer, struct wait_thread *thread);

/* Makes samples of the thread's sums now, however small they are. */
void wait_timer_settle(struct wait_timer *timer, struct wait_thread *thread);

/* See waits_split(). Unlike the two above, it does not call the sink's `prepare`. */
void wait_timer_split(struct wait_timer *timer, uint64_t now_ns);

#endif
