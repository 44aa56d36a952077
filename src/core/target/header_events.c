#include "core/target/header_events.h"

#include <errno.h>
#include <stdlib.h>

static void collect_ids(struct header_events *listed, const struct event_fds *fds, size_t lane_count)
{
	for (size_t lane = 0; lane < lane_count; lane++) {
		size_t count;
		const struct event_fd *list = event_fds_of_lane(fds, lane, &count);

		for (size_t i = 0; i < count; i++)
			if (list[i].event < listed->header_info.event_count)
				buf_append_u64(&listed->ids[list[i].event], list[i].file_id);
	}
}

int header_events_build(struct header_events *listed, const struct event_list *events, const struct event_fds *fds,
			size_t lane_count, const char *const *command_line, struct error *err)
{
	size_t count = 0;

	listed->events = calloc(events->count, sizeof(*listed->events));
	listed->ids = calloc(events->count, sizeof(*listed->ids));
	listed->attrs = calloc(events->count, sizeof(*listed->attrs));
	if (!listed->events || !listed->ids || !listed->attrs)
		return error_no_memory(err);
	while (count < events->count && events->events[count].role != EVENT_TRIGGER)
		count++;
	listed->header_info = (struct header_info){ listed->events, count, &listed->tracing_data, command_line };
	collect_ids(listed, fds, lane_count);

	for (size_t i = 0; i < count; i++) {
		const struct event *event = &events->events[i];

		if (listed->ids[i].failed)
			return error_no_memory(err);
		listed->attrs[i] = event_attr_in_files(event);
		listed->events[i] = (struct header_event){ .name = event->name,
							   .attr = &listed->attrs[i],
							   .ids = (const void *)listed->ids[i].data,
							   .id_count = listed->ids[i].size / sizeof(uint64_t),
							   .group_name = event->group_name };
		listed->events[event->leader].group_size++;
	}
	return event_list_tracing_data(events, &listed->tracing_data, err);
}

void header_events_free(struct header_events *listed)
{
	for (size_t i = 0; i < listed->header_info.event_count; i++)
		buf_free(&listed->ids[i]);
	buf_free(&listed->tracing_data);
	free(listed->attrs);
	free(listed->ids);
	free(listed->events);
}
