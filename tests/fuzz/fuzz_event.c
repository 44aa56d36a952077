/*
 * Event syntax, on a made-up hybrid machine. Each line of the input is one option, chosen by its first character.
 */
#include "core/event/bpf/map_term.h"
#include "support/event_machine.h"

#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static struct event_machine machine;

static void require(bool condition)
{
	if (!condition)
		abort();
}

static void remove_machine(void)
{
	event_machine_destroy(&machine);
}

static int apply_line(struct event_list *list, struct event_options *options, char *line, struct error *err)
{
	struct map_term term;

	switch (line[0]) {
	case 'T':
		return event_list_parse(list, line + 1, EVENT_TRIGGER, err);
	case 'F':
		return event_list_add_filter(list, line + 1, err);
	case 'G':
		return event_list_set_cgroups(list, line + 1, err);
	case 'C':
		return event_parse_call_graph(line + 1, options, err);
	case 'J':
		return event_parse_branch_filter(line + 1, &options->branch_type, err);
	case 'I':
		return event_parse_registers(line + 1, &options->user_regs, err);
	case 'M':
		return map_term_parse(&(struct event_term){ line + 1, "1" }, &term, err);
	default:
		return event_list_parse(list, line, EVENT_SAMPLING, err);
	}
}

/* A group with period=0 or freq=0 is meant to take no samples, and passes. */
static bool group_samples(const struct event_list *list, size_t leader)
{
	for (size_t i = leader; i < event_list_group_end(list, leader); i++)
		if (list->events[i].attr.sample_period > 0 || list->events[i].details->overrides.only_counts)
			return true;
	return false;
}

static void check_configured(const struct event_list *list)
{
	const uint64_t trailer = PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID |
				 PERF_SAMPLE_CPU | PERF_SAMPLE_IDENTIFIER;
	struct buf text = { 0 };
	size_t tracking_count = 0;

	require(list->events[0].role == EVENT_SAMPLING);
	for (size_t i = 0; i < list->count; i++) {
		const struct event *event = &list->events[i];

		require(event->leader <= i && list->events[event->leader].leader == event->leader);
		require(event->role == list->events[event->leader].role);
		require(i == 0 || event->role >= list->events[i - 1].role);
		require(((event->attr.sample_type ^ list->events[0].attr.sample_type) & trailer) == 0);
		require(event->leader != i || group_samples(list, i));
		tracking_count += event->role == EVENT_TRACKING;
	}
	require(tracking_count == 1);
	for (enum event_listing listing = EVENT_LISTING_NAMES; listing <= EVENT_LISTING_FREQUENCY; listing++)
		event_list_describe(list, listing, &text);
	buf_free(&text);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	if (machine.root[0] == '\0') {
		event_machine_create(&machine, CORES_HYBRID);
		atexit(remove_machine);
	}

	struct event_list *list = event_machine_list(&machine);
	struct event_options options = { 0 };
	struct error err = { 0 };
	char *text = strndup((const char *)data, size);
	char *state = NULL;
	int rc = 0;

	require(text != NULL);
	for (char *line = strtok_r(text, "\n", &state); line && rc == 0; line = strtok_r(NULL, "\n", &state))
		rc = apply_line(list, &options, line, &err);
	if (rc == 0)
		rc = event_list_configure(list, &options, &err);
	if (rc == 0)
		check_configured(list);
	else
		require(rc < 0 && rc == err.code && err.text[0] != '\0');
	free(text);
	event_list_destroy(list);
	buf_truncate(&machine.warnings, 0);
	buf_truncate(&machine.details, 0);
	return 0;
}
