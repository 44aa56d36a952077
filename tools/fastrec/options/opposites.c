/* The opposites that do more than clear the row's field. Each leaves the options as if its flag had not come before. */
#include "fastrec/options/setters.h"

#include <stdlib.h>

#define KIND(kind) (1U << (kind))

static void remove_steps(struct options *options, uint32_t kinds)
{
	struct event_step *steps = (struct event_step *)options->steps.data;
	size_t kept = 0;

	for (size_t i = 0; i < options->steps.size / sizeof(*steps); i++)
		if (!(kinds & KIND(steps[i].kind)))
			steps[kept++] = steps[i];
	buf_truncate(&options->steps, kept * sizeof(*steps));
}

/* Their --filter, --exclude-perf and -G are removed too. */
void unset_events(struct options *options)
{
	remove_steps(options, ~KIND(STEP_TRIGGER));
}

void unset_triggers(struct options *options)
{
	remove_steps(options, KIND(STEP_TRIGGER));
}

void unset_filters(struct options *options)
{
	remove_steps(options, KIND(STEP_FILTER));
}

void unset_exclude_self(struct options *options)
{
	remove_steps(options, KIND(STEP_EXCLUDE_SELF));
}

void unset_cgroups(struct options *options)
{
	remove_steps(options, KIND(STEP_CGROUPS));
}

void unset_pids(struct options *options)
{
	buf_free(&options->pids);
}

void unset_tids(struct options *options)
{
	buf_free(&options->tids);
}

void unset_call_graph(struct options *options)
{
	struct event_options *events = &options->events;

	events->call_graph = CALL_GRAPH_NONE;
	events->stack_bytes = events->max_stack = 0;
	events->defer_user_frames = false;
}

void unset_clock(struct options *options)
{
	options->events.kernel_clock = false;
	options->events.clock = CLOCK_MONOTONIC;
}

void unset_delay(struct options *options)
{
	buf_free(&options->windows);
	options->wait_for_enable = false;
}

void unset_control(struct options *options)
{
	free(options->control.command_path);
	options->control = (struct control_address){ 0 };
}

void unset_synth(struct options *options)
{
	options->recorder.scan_tasks = options->recorder.scan_maps = options->recorder.scan_cgroups = true;
}

void unset_switch_output(struct options *options)
{
	options->switch_output = false;
	options->recorder.rotation.file_bytes = options->recorder.rotation.period_ns = 0;
}
