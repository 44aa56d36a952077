/*
 * events.h - the events of a whole stream. Those of different inputs are the same one if they have the same name.
 */
#ifndef FASTREAD_INPUT_EVENTS_H
#define FASTREAD_INPUT_EVENTS_H

#include "fastread/input/tracing_data.h"

struct stream_event {
	const char *name;
	uint32_t index;
	bool is_dummy;
	bool is_wait;	  /* offcpu-time: a sample lasts for its period, up to its time */
	uint64_t samples; /* that are selected */

	/* An input may have several events of one name. The Nth of them matches the Nth in this list. */
	struct stream_event *same_name;
	struct stream_event *last_matched; /* in the list's head: the last one that `matched_input` matched */
	uint32_t matched_input;
};

/* Zeroed memory has none. */
struct stream_events {
	struct stream_event **all;
	uint32_t count;
	struct stream_event **of_input; /* by index in the current input */
	uint32_t matched_count;
	size_t capacity; /* of each of the two lists */
	uint32_t input;
	struct dictionary names; /* each points to the first event of that name */
};

static inline bool is_software_event(const struct perf_event_attr *attr, enum perf_sw_ids config)
{
	return attr->type == PERF_TYPE_SOFTWARE && attr->config == config;
}

void events_free(struct stream_events *events);
void events_begin_input(struct stream_events *events);

/* Fills in of_input for all the events that the input has so far, in their order. Returns false if out of memory. */
bool events_match(struct stream_events *events, const struct data_info *info, struct tracing_data *formats);

#endif
