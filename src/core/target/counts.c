#include "core/target/counts.h"

#include "io/format/sample.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#define TELLING_NS (20 * NS_PER_MS)  /* a shorter time is mostly that of enabling and disabling */
#define READING_MAX_BYTES (16 * KIB) /* the kernel allows no group whose reading is larger */

double counts_running_share(const struct event_times *event, const struct event_times *tracking, size_t lane_count,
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

/* In the event's read_format. Returns the size, or 0. */
static size_t read_counter(const struct event_fd *fd, uint64_t values[READING_MAX_BYTES / 8])
{
	const ssize_t size = fd->fd < 0 ? 0 : read(fd->fd, values, READING_MAX_BYTES);

	return size > 0 ? (size_t)size : 0;
}

int counts_read_shares(const struct event_fds *fds, size_t lane_count, struct event_stats *shares, size_t count)
{
	/* A row for each sampling event, and then the tracking event's. */
	struct event_times *times = calloc((count + 1) * lane_count, sizeof(*times));
	bool *on_tasks = calloc(count + 1, sizeof(*on_tasks));
	const int rc = times && on_tasks ? 0 : -ENOMEM;
	uint64_t values[READING_MAX_BYTES / 8];

	for (size_t lane = 0; lane < lane_count && rc == 0; lane++) {
		size_t fd_count;
		const struct event_fd *list = event_fds_of_lane(fds, lane, &fd_count);

		for (const struct event_fd *fd = list; fd < list + fd_count; fd++) {
			if (fd->event > count || !read_counter(fd, values))
				continue;

			/* Whether it is a group's or not, a reading has the two times after its first word. */
			struct event_times *sum = &times[fd->event * lane_count + lane];
			*sum = (struct event_times){ sum->enabled_ns + values[1], sum->running_ns + values[2], true };
			on_tasks[fd->event] = !fd->cpu_wide;
		}
	}
	for (size_t i = 0; i < count && rc == 0; i++)
		shares[i].running_share = counts_running_share(times + i * lane_count, times + count * lane_count,
							       lane_count, on_tasks[i]);
	free(times);
	free(on_tasks);
	return rc;
}

/* perf takes a READ record's first word for the count, so a group's reading is cut down to the event's own part. */
static int emit_count(const struct event_fd *fd, const struct event *event, size_t place,
		      const struct record_sink *sink)
{
	const struct read_layout layout = read_layout_of(event->attr.read_format);
	struct record_read record = {
		.header.type = PERF_RECORD_READ, .pid = fd->pid, .tid = fd->tid, .id = fd->file_id
	};
	const size_t value_offset =
		event->attr.read_format & PERF_FORMAT_GROUP ? layout.first + place * layout.stride : 0;
	uint64_t values[READING_MAX_BYTES / 8];

	if (read_counter(fd, values) < max_u64(value_offset + 8, 3 * 8) || !values[value_offset / 8])
		return 0;
	record.value = values[value_offset / 8];
	record.enabled_ns = values[1];
	record.running_ns = values[2];
	return record_emit(sink, &record.header, layout.lost ? sizeof(record) : offsetof(struct record_read, lost),
			   NULL);
}

int counts_emit_threads(const struct event_fds *fds, const struct event_list *events, const struct rings *rings,
			struct record_sink sink)
{
	int rc = 0;

	for (size_t lane = 0; lane < rings->count; lane++) {
		size_t fd_count;
		const struct event_fd *list = event_fds_of_lane(fds, lane, &fd_count);

		for (const struct event_fd *fd = list; fd < list + fd_count && rc == 0; fd++) {
			const struct event *event = &events->events[fd->event];

			sink.trailer =
				(struct record_trailer){ fd->pid, fd->tid, 0, fd->file_id, rings->sources[lane].cpu };
			if (event->role == EVENT_SAMPLING && !fd->cpu_wide)
				rc = emit_count(fd, event, fd->event - event->leader, &sink);
		}
	}
	return rc;
}
