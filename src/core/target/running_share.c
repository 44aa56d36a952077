#include "core/target/running_share.h"

#include <errno.h>
#include <stdlib.h>

#define TELLING_NS (20 * NS_PER_MS)	/* a shorter time is mostly that of enabling and disabling */
#define CHECK_PERIOD_NS (10 * NS_PER_S) /* a reading interrupts every CPU */

double running_share_of(const struct event_times *event, const struct event_times *tracking, size_t lane_count,
			bool on_tasks)
{
	uint64_t running_ns = 0, enabled_ns = 0, possible_ns = 0, least_ns = UINT64_MAX, tracked_ns = 0;
	bool is_everywhere = true;

	for (size_t lane = 0; lane < lane_count; lane++) {
		is_everywhere &= event[lane].is_open;
		if (!event[lane].is_open)
			continue;
		running_ns += event[lane].running_ns;
		enabled_ns += event[lane].enabled_ns;
		least_ns = min_u64(least_ns, event[lane].enabled_ns);
		possible_ns += tracking[lane].running_ns;
		tracked_ns += tracking[lane].enabled_ns;
	}
	if (!on_tasks)
		possible_ns = enabled_ns;
	else if (is_everywhere)
		possible_ns = least_ns;
	else if ((double)enabled_ns < FULL_RUNNING_SHARE * (double)tracked_ns)
		return -1; /* it was paused, and where the tasks ran meanwhile is not known */
	return possible_ns < TELLING_NS ? -1 : (double)min_u64(running_ns, possible_ns) / (double)possible_ns;
}

int running_shares_init(struct running_shares *shares, const struct event_list *events)
{
	shares->events = calloc(events->count, sizeof(*shares->events));
	if (!shares->events)
		return -ENOMEM;
	for (const struct event *event = events->events; event->role == EVENT_SAMPLING; event++)
		shares->events[shares->count++] = (struct event_stats){ event->name, -1 };
	return 0;
}

void running_shares_free(struct running_shares *shares)
{
	free(shares->events);
}

void running_shares_read(struct running_shares *shares)
{
	const size_t count = shares->count, lane_count = shares->lane_count;
	/* A row for each sampling event, and then the tracking event's. */
	struct event_times *times = calloc((count + 1) * lane_count, sizeof(*times));
	bool *on_tasks = calloc(count + 1, sizeof(*on_tasks));
	const bool has_memory = times && on_tasks;
	uint64_t values[EVENT_READ_MAX_WORDS];

	if (!has_memory)
		notify(shares->notifier, NOTE_DETAIL, "no memory to measure the events' running times");
	for (size_t lane = 0; lane < lane_count && has_memory; lane++) {
		size_t fd_count;
		const struct event_fd *list = event_fds_of_lane(shares->fds, lane, &fd_count);

		for (const struct event_fd *fd = list; fd < list + fd_count; fd++) {
			if (fd->event > count || !event_fd_read(fd, values))
				continue;

			/* Whether it is a group's or not, a reading has the two times after its first word. */
			struct event_times *sum = &times[fd->event * lane_count + lane];
			*sum = (struct event_times){ sum->enabled_ns + values[1], sum->running_ns + values[2], true };
			on_tasks[fd->event] = !fd->cpu_wide;
		}
	}
	for (size_t i = 0; i < count && has_memory; i++)
		shares->events[i].running_share =
			running_share_of(times + i * lane_count, times + count * lane_count, lane_count, on_tasks[i]);
	free(times);
	free(on_tasks);
}

void running_shares_check(struct running_shares *shares)
{
	const uint64_t now_ns = clock_now_ns(CLOCK_MONOTONIC);

	if (now_ns < shares->check_ns)
		return;
	shares->check_ns = now_ns + CHECK_PERIOD_NS;
	running_shares_read(shares);
	if (!shares->warned)
		shares->warned = warn_of_shares(shares->notifier, shares->events, shares->count);
}
