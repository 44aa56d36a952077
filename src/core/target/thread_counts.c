#include "core/target/thread_counts.h"

#include "io/format/sample.h"

#include <errno.h>

static int keep_record(void *records, const struct perf_event_header *record)
{
	buf_append(records, record, record->size);
	return ((struct buf *)records)->failed ? -ENOMEM : 0;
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
	uint64_t values[EVENT_READ_MAX_WORDS];

	if (event_fd_read(fd, values) < max_u64(value_offset + 8, 3 * 8) || !values[value_offset / 8])
		return 0;
	record.value = values[value_offset / 8];
	record.enabled_ns = values[1];
	record.running_ns = values[2];
	return record_emit(sink, &record.header, layout.lost ? sizeof(record) : offsetof(struct record_read, lost),
			   NULL);
}

int thread_counts_read(const struct event_fds *fds, const struct event_list *events, const struct rings *rings,
		       struct buf *records)
{
	struct record_sink sink = { keep_record, records, events->events[0].attr.sample_type, { 0 } };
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
