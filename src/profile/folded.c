#include "profile/folded.h"

#include "base/text/escape.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

static const char *name_in(uintptr_t frame)
{
	return (const char *)(frame & ~(uintptr_t)FRAME_FLAGS);
}

static int compare_frames(uintptr_t a, uintptr_t b)
{
	const int order = a == b ? 0 : strcmp(name_in(a), name_in(b));

	return order ? order : (int)(a & FRAME_FLAGS) - (int)(b & FRAME_FLAGS);
}

static int compare_stacks(const void *left, const void *right)
{
	const struct entry *a = *(const struct entry *const *)left, *b = *(const struct entry *const *)right;
	const uintptr_t *x = (const void *)a->key, *y = (const void *)b->key;
	size_t i = a->size / sizeof(*x), j = b->size / sizeof(*y);

	if (x[0] != y[0])
		return x[0] < y[0] ? -1 : 1;

	int order = compare_frames(x[1], y[1]);
	while (!order && i > FIRST_FRAME && j > FIRST_FRAME)
		order = compare_frames(x[--i], y[--j]);
	return order ? order : (i > FIRST_FRAME) - (j > FIRST_FRAME);
}

/* The brackets and the suffixes are what flame-graph tools expect of an unnamed frame, a kernel one and an inlined one.
 */
static void write_frame(uintptr_t frame, struct buf *out)
{
	const bool needs_brackets = (frame & FRAME_IS_DSO) && name_in(frame)[0] != '[';

	buf_append(out, ";[", needs_brackets ? 2 : 1);
	escape_folded(out, name_in(frame));
	if (needs_brackets)
		buf_append(out, "]", 1);
	if (frame & FRAME_IN_KERNEL)
		buf_append(out, "_[k]", 4);
	if (frame & FRAME_IS_INLINED)
		buf_append(out, "_[i]", 4);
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
static uint64_t weight_of(const struct profile *profile, const struct entry *row, uint64_t largest_mean)
{
	const struct profile_event *event = profile->events + *(const uintptr_t *)(const void *)row->key;
	uint64_t weight;

	if (__builtin_mul_overflow(event->periods_vary ? row->period : row->samples, largest_mean / mean_weight(event),
				   &weight))
		return UINT64_MAX;
	return weight;
}

static void write_stack(const struct profile *profile, const struct entry *row, bool with_event, struct buf *out)
{
	const uintptr_t *stack = (const void *)row->key;

	/* Samples of different events do not add up, so the event is the outermost frame. */
	if (with_event) {
		escape_folded(out, profile->events[stack[0]].name);
		buf_append(out, ";", 1);
	}
	escape_folded(out, name_in(stack[1]));
	for (size_t i = row->size / sizeof(*stack); i-- > FIRST_FRAME;)
		write_frame(stack[i], out);
}

int folded_write(struct profile *profile, const struct profile_output *output)
{
	struct entry **rows = dictionary_sorted(&profile->rows, compare_stacks);
	size_t sampled_events = 0;
	uint64_t largest_mean = 1;

	if (!rows)
		return -ENOMEM;
	for (size_t i = 0; i < profile->event_count; i++) {
		sampled_events += profile->events[i].samples > 0;
		largest_mean = max_u64(largest_mean, mean_weight(&profile->events[i]));
	}
	for (size_t i = 0; rows[i] && output->drain(output->context); i++) {
		if (!rows[i]->samples)
			continue;
		write_stack(profile, rows[i], sampled_events > 1, output->text);
		buf_printf(output->text, " %" PRIu64 "\n", weight_of(profile, rows[i], largest_mean));
	}
	free(rows);
	return 0;
}
