#include "fastread/input/events.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

void events_free(struct stream_events *events)
{
	for (uint32_t i = 0; i < events->count; i++)
		free(events->all[i]);
	free(events->all);
	free(events->of_input);
	dictionary_free(&events->names);
}

void events_begin_input(struct stream_events *events)
{
	events->input++;
	events->matched_count = 0;
}

/* For recordings that do not say, which are old pipes and files that have lost their end. */
static void make_up_name(const struct data_info *info, struct tracing_data *formats, const struct perf_event_attr *attr,
			 char *out, size_t size)
{
	static const char *const common[][2] = {
		[PERF_TYPE_HARDWARE] = { "cycles", "instructions" },
		[PERF_TYPE_SOFTWARE] = { "cpu-clock", "task-clock" },
	};
	struct tracepoint_format format;

	if (attr->type < ARRAY_SIZE(common) && attr->config < ARRAY_SIZE(common[0]))
		snprintf(out, size, "%s", common[attr->type][attr->config]);
	else if (attr->type == PERF_TYPE_TRACEPOINT && tracing_data_find(formats, info, attr->config, &format))
		snprintf(out, size, "%.100s:%s", format.system, format.name);
	else
		snprintf(out, size, "type=%" PRIu32 ",config=%#" PRIx64, attr->type, (uint64_t)attr->config);
}

/* Gives both lists room for that many events. Returns false if out of memory. */
static bool make_room(struct stream_events *events, size_t count)
{
	struct stream_event ***const lists[] = { &events->all, &events->of_input };

	if (count <= events->capacity)
		return true;
	for (size_t i = 0; i < ARRAY_SIZE(lists); i++) {
		struct stream_event **larger = realloc(*lists[i], 2 * count * sizeof(struct stream_event *));

		if (!larger)
			return false;
		*lists[i] = larger;
	}
	events->capacity = 2 * count;
	return true;
}

static struct stream_event *add_event(struct stream_events *events, const char *name)
{
	if (!make_room(events, (size_t)events->count + 1))
		return NULL;

	struct stream_event *event = calloc(1, sizeof(*event));
	if (event) {
		*event = (struct stream_event){ .name = name, .index = events->count };
		events->all[events->count++] = event;
	}
	return event;
}

/* The first event of that name that the input has not taken yet. */
static struct stream_event *take_event(struct stream_events *events, const char *name)
{
	struct dictionary_entry *entry = dictionary_add(&events->names, name, strlen(name));

	if (entry && !entry->pointer)
		entry->pointer = add_event(events, entry->key);
	if (!entry || !entry->pointer)
		return NULL;

	struct stream_event *first = entry->pointer, *event = first;
	if (first->last_matched && first->matched_input == events->input) {
		if (!first->last_matched->same_name)
			first->last_matched->same_name = add_event(events, entry->key);
		event = first->last_matched->same_name;
	}
	first->matched_input = events->input;
	if (event)
		first->last_matched = event;
	return event;
}

bool events_match(struct stream_events *events, const struct data_info *info, struct tracing_data *formats)
{
	char made_up[256];

	if (!make_room(events, info->event_count))
		return false;
	for (; events->matched_count < info->event_count; events->matched_count++) {
		const struct data_event *source = info->events[events->matched_count];

		if (!source->name)
			make_up_name(info, formats, &source->attr, made_up, sizeof(made_up));

		struct stream_event *event = take_event(events, source->name ? source->name : made_up);
		if (!event)
			return false;
		event->is_dummy = is_software_event(&source->attr, PERF_COUNT_SW_DUMMY);
		event->is_wait = is_software_event(&source->attr, PERF_COUNT_SW_BPF_OUTPUT) &&
				 strcmp(event->name, "offcpu-time") == 0;
		events->of_input[events->matched_count] = event;
	}
	return true;
}
