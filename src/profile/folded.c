#include "profile/folded.h"

#include "base/text/escape.h"
#include "symbol/resolver.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

struct folding {
	const struct profile *profile;
	uint32_t *ranks; /* of each stack, when they are sorted by their frames from the outermost */
	uint32_t *order; /* of stacks, and later of cells */
	uint32_t *path;	 /* the frames of one stack */
};

static const char *name_of(const struct profile_frame *frame)
{
	return frame->symbol ? frame->symbol : frame->dso;
}

/* Callers come before their callees, the outermost frames first. */
static int by_caller_and_name(const void *left, const void *right, void *profile)
{
	const struct profile_stack *a = profile_stack(profile, *(const uint32_t *)left),
				   *b = profile_stack(profile, *(const uint32_t *)right);

	if (a->caller != b->caller)
		return compare_numbers(a->caller + 1, b->caller + 1);

	const int order = strcmp(name_of(profile_frame(profile, a->frame)), name_of(profile_frame(profile, b->frame)));
	return order ? order : compare_numbers(a->frame, b->frame);
}

static void rank_stacks(const struct folding *folding)
{
	const struct profile *profile = folding->profile;
	uint32_t *callees = folding->path; /* of each stack, at any depth */
	uint32_t last_caller = NO_CALLER, next = 0;

	for (uint32_t i = profile->stacks.count; i--;) {
		folding->order[i] = i;
		if (profile_stack(profile, i)->caller != NO_CALLER)
			callees[profile_stack(profile, i)->caller] += callees[i] + 1;
	}
	qsort_r(folding->order, profile->stacks.count, sizeof(uint32_t), by_caller_and_name, (void *)profile);
	for (uint32_t i = 0; i < profile->stacks.count; i++) {
		const uint32_t stack = folding->order[i], caller = profile_stack(profile, stack)->caller;

		if (caller != last_caller)
			next = folding->ranks[caller] + 1;
		last_caller = caller;
		folding->ranks[stack] = next;
		next += callees[stack] + 1;
	}
}

static int by_thread_and_stack(const void *left, const void *right, void *context)
{
	const struct folding *folding = context;
	const struct profile_cell *a = profile_cell(folding->profile, *(const uint32_t *)left),
				  *b = profile_cell(folding->profile, *(const uint32_t *)right);
	const struct profile_thread *x = profile_thread(folding->profile, a->thread),
				    *y = profile_thread(folding->profile, b->thread);

	if (x == y)
		return compare_numbers(folding->ranks[a->stack], folding->ranks[b->stack]);
	return x->event != y->event ? compare_numbers(x->event, y->event) : strcmp(x->command, y->command);
}

/* Flame-graph tools expect brackets around an unnamed frame, and these suffixes. */
static void write_frame(const struct profile_frame *frame, struct buf *out)
{
	const bool needs_brackets = !frame->symbol && frame->dso[0] != '[';

	buf_append(out, ";[", needs_brackets ? 2 : 1);
	escape_folded(out, name_of(frame));
	if (needs_brackets)
		buf_append(out, "]", 1);
	if (frame->is_inlined)
		buf_append(out, "_[i]", 4);
	else if (is_kernel_mode(frame->mode))
		buf_append(out, "_[k]", 4);
}

/* What one of the event's samples weighs on average. Where all have one period, each weighs 1. */
static uint64_t mean_weight(const struct profile_event *event)
{
	return event->samples && event->periods_vary ? max_u64(event->period / event->samples, 1) : 1;
}

/*
 * A flame graph adds up all lines, whatever their unit, and a few cycles would hide any number of page faults. So each
 * event's weights are multiplied until its mean is about the largest one.
 */
static uint64_t weight_of(const struct profile_event *event, const struct profile_cell *cell, uint64_t largest_mean)
{
	uint64_t weight;

	if (__builtin_mul_overflow(event->periods_vary ? cell->period : cell->samples,
				   largest_mean / mean_weight(event), &weight))
		return UINT64_MAX;
	return weight;
}

static void write_stack(const struct folding *folding, uint32_t stack, struct buf *out)
{
	size_t depth = 0;

	for (; stack != NO_CALLER; stack = profile_stack(folding->profile, stack)->caller)
		folding->path[depth++] = profile_stack(folding->profile, stack)->frame;
	while (depth)
		write_frame(profile_frame(folding->profile, folding->path[--depth]), out);
}

static void write_lines(const struct folding *folding, const struct profile_output *output)
{
	const struct profile *profile = folding->profile;
	size_t sampled_events = 0;
	uint64_t largest_mean = 1;

	for (size_t i = 0; i < profile->event_count; i++) {
		sampled_events += profile->events[i].samples > 0;
		largest_mean = max_u64(largest_mean, mean_weight(&profile->events[i]));
	}
	for (uint32_t i = 0; i < profile->cells.count && output->drain(output->context); i++) {
		const struct profile_cell *cell = profile_cell(profile, folding->order[i]);
		const struct profile_thread *thread = profile_thread(profile, cell->thread);
		const struct profile_event *event = &profile->events[thread->event];

		/* Samples of different events do not add up, so the event is the outermost frame. */
		if (sampled_events > 1) {
			escape_folded(output->text, event->name);
			buf_append(output->text, ";", 1);
		}
		escape_folded(output->text, thread->command);
		write_stack(folding, cell->stack, output->text);
		buf_printf(output->text, " %" PRIu64 "\n", weight_of(event, cell, largest_mean));
	}
}

int folded_write(const struct profile *profile, const struct profile_output *output)
{
	const size_t count = max_u64(profile->stacks.count, profile->cells.count) + 1;
	uint32_t *numbers = calloc(3 * count, sizeof(*numbers));

	if (!numbers)
		return -ENOMEM;

	struct folding folding = { profile, numbers, numbers + count, numbers + 2 * count };
	rank_stacks(&folding);
	for (uint32_t i = 0; i < profile->cells.count; i++)
		folding.order[i] = i;
	qsort_r(folding.order, profile->cells.count, sizeof(uint32_t), by_thread_and_stack, &folding);
	write_lines(&folding, output);
	free(numbers);
	return 0;
}
