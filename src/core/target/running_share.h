/*
 * running_share.h - finds events that are multiplexed: for how much of its enabled time each had a hardware counter.
 *
 * Threads: the one that opens and reopens the events.
 */
#ifndef FASTREC_CORE_TARGET_RUNNING_SHARE_H
#define FASTREC_CORE_TARGET_RUNNING_SHARE_H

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
double running_share_of(const struct event_times *event, const struct event_times *tracking, size_t lane_count,
			bool on_tasks);

/* The owner fills in the first group of fields, and zeroes the rest. */
struct running_shares {
	const struct event_fds *fds;
	size_t lane_count;
	const struct notifier *notifier;

	struct event_stats *events; /* the sampling ones, as of the last reading */
	size_t count;
	uint64_t check_ns; /* when running_shares_check() next reads */
	bool warned;
};

/* Returns 0 or -ENOMEM. */
int running_shares_init(struct running_shares *shares, const struct event_list *events);
void running_shares_free(struct running_shares *shares);

void running_shares_read(struct running_shares *shares);

/* For a run that rotates, and may never get to its summary: reads them unless it just has, and warns once. */
void running_shares_check(struct running_shares *shares);

#endif
