/*
 * counts.h - reads the open events' own counters: how much of the time each really counted, and each thread's total.
 *
 * Threads: the one that opens and reopens the events.
 */
#ifndef FASTREC_CORE_TARGET_COUNTS_H
#define FASTREC_CORE_TARGET_COUNTS_H

#include "core/common/stats.h"
#include "core/target/event_fds.h"

/* Nanoseconds, summed over one event's descriptors on one CPU. */
struct event_times {
	uint64_t enabled_ns, running_ns;
	bool is_open;
};

/*
 * The share of its enabled time for which an event had a counter, from its times on each CPU; negative if they do not
 * tell. An event on tasks is enabled on every CPU while they run on any. So if it is open on only some CPUs, it takes
 * the tracking event's times, which no PMU limits, to tell how long they ran on those.
 */
double counts_running_share(const struct event_times *event, const struct event_times *tracking, size_t lane_count,
			    bool on_tasks);

/* Sets shares[i] for each of the first `count` events, the sampling ones. Returns 0 or -ENOMEM. */
int counts_read_shares(const struct event_fds *fds, size_t lane_count, struct event_stats *shares, size_t count);

/* Emits a READ record for each sampling event, CPU and attached thread. A thread's count includes its descendants'. */
int counts_emit_threads(const struct event_fds *fds, const struct event_list *events, const struct rings *rings,
			struct record_sink sink);

#endif
