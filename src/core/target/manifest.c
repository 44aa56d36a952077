#include "core/target/manifest.h"

#include <errno.h>
#include <stdlib.h>

static void collect_ids(struct manifest *manifest, const struct event_fds *fds, size_t lane_count)
{
	for (size_t lane = 0; lane < lane_count; lane++) {
		size_t count;
		const struct event_fd *list = event_fds_of_lane(fds, lane, &count);

		for (size_t i = 0; i < count; i++)
			if (list[i].event < manifest->description.event_count)
				buf_append_u64(&manifest->ids[list[i].event], list[i].file_id);
	}
}

int manifest_build(struct manifest *manifest, const struct event_list *events, const struct event_fds *fds,
		   size_t lane_count, const char *const *command_line, struct error *err)
{
	size_t count = 0;

	manifest->events = calloc(events->count, sizeof(*manifest->events));
	manifest->ids = calloc(events->count, sizeof(*manifest->ids));
	if (!manifest->events || !manifest->ids)
		return error_no_memory(err);
	while (count < events->count && events->events[count].role != EVENT_TRIGGER)
		count++;
	manifest->description = (struct description){ manifest->events, count, &manifest->tracing_data, command_line };
	collect_ids(manifest, fds, lane_count);

	for (size_t i = 0; i < count; i++) {
		const struct event *event = &events->events[i];

		if (manifest->ids[i].failed)
			return error_no_memory(err);
		manifest->events[i] = (struct described_event){ .name = event->name,
								.attr = &event->attr,
								.ids = (const void *)manifest->ids[i].data,
								.id_count = manifest->ids[i].size / sizeof(uint64_t),
								.group_name = event->group_name };
		manifest->events[event->leader].group_size++;
	}
	return event_list_tracing_data(events, &manifest->tracing_data, err);
}

void manifest_free(struct manifest *manifest)
{
	for (size_t i = 0; i < manifest->description.event_count; i++)
		buf_free(&manifest->ids[i]);
	buf_free(&manifest->tracing_data);
	free(manifest->ids);
	free(manifest->events);
}
