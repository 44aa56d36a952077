/*
 * header_events.h - the open events as a file's header lists them: all but the triggers, each with its ids.
 */
#ifndef FASTREC_CORE_TARGET_HEADER_EVENTS_H
#define FASTREC_CORE_TARGET_HEADER_EVENTS_H

#include "core/target/event_fds.h"
#include "io/write/header.h"

/* Zeroed memory is empty. It must not move once built. */
struct header_events {
	struct header_info header_info;
	struct header_event *events;
	struct perf_event_attr *attrs;
	struct buf *ids; /* of each event */
	struct buf tracing_data;
};

/* header_events_free() is due whatever it returns. It points into the event list and the command line. */
int header_events_build(struct header_events *listed, const struct event_list *events, const struct event_fds *fds,
			size_t lane_count, const char *const *command_line, struct error *err);
void header_events_free(struct header_events *listed);

#endif
