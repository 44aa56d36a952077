/*
 * A profile's stacks, one to a line: the frames from the outermost with ';' between them, a space, and the weight.
 */
#include "fastread/report/profile.h"

#include "base/text/escape.h"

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

/* The brackets and the suffix are what flame-graph tools expect of an unnamed frame and a kernel one. */
static void write_frame(uintptr_t frame, struct buf *out)
{
	const bool needs_brackets = (frame & FRAME_IS_IMAGE) && name_in(frame)[0] != '[';

	buf_append(out, ";[", needs_brackets ? 2 : 1);
	escape_folded(out, name_in(frame));
	if (needs_brackets)
		buf_append(out, "]", 1);
	if (frame & FRAME_IN_KERNEL)
		buf_append(out, "_[k]", 4);
}

static const struct event_periods *periods_of(const struct profile *profile, size_t *count)
{
	*count = profile->periods.size / sizeof(struct event_periods);
	return (const void *)profile->periods.data;
}

/* What one of the event's samples weighs on average. Where all have one period, each weighs 1. */
static uint64_t mean_weight(const struct event_periods *periods)
{
	return periods->samples && periods->vary ? max_u64(periods->sum / periods->samples, 1) : 1;
}

/*
 * A flame graph adds up all lines, whatever their unit, and a few cycles would hide any number of page faults. So each
 * event's weights are multiplied until its mean is about the largest one.
 */
static uint64_t weight_of(const struct profile *profile, const struct entry *row, uint64_t largest_mean)
{
	size_t count;
	const struct event_periods *periods = periods_of(profile, &count) + *(const uintptr_t *)(const void *)row->key;
	uint64_t weight;

	if (__builtin_mul_overflow(periods->vary ? row->period : row->samples, largest_mean / mean_weight(periods),
				   &weight))
		return UINT64_MAX;
	return weight;
}

static void write_stack(const struct profile *profile, const struct entry *row, bool with_event, struct buf *out)
{
	const uintptr_t *stack = (const void *)row->key;

	/* Samples of different events do not add up, so the event is the outermost frame. */
	if (with_event) {
		escape_folded(out, profile->stream->events.all[stack[0]]->name);
		buf_append(out, ";", 1);
	}
	escape_folded(out, name_in(stack[1]));
	for (size_t i = row->size / sizeof(*stack); i-- > FIRST_FRAME;)
		write_frame(stack[i], out);
}

/* The format has no place for comments. */
static void warn_of_gaps(const struct profile *profile, struct console *console)
{
	const struct tally *total = &profile->stream->total;
	struct buf loss = { 0 };

	if (tally_has_loss(total)) {
		tally_describe_loss(total, &loss);
		console_warn(console, "the recording lost %s", buf_text(&loss));
		buf_free(&loss);
	}
	if (total->counts.throttled)
		console_warn(console, "the kernel throttled sampling %" PRIu64 " time%s", total->counts.throttled,
			     plural(total->counts.throttled));
	if (profile->has_stack_dumps)
		console_warn(console, "stack dumps are not unwound, so user frames are missing; "
				      "use `perf script`, or record with --call-graph fp");
}

void profile_write_folded(struct profile *profile, struct console *console)
{
	struct entry **rows = dictionary_sorted(&profile->rows, compare_stacks);

	if (!rows) {
		console_no_memory(console);
		return;
	}
	warn_of_gaps(profile, console);

	size_t count, sampled_events = 0;
	const struct event_periods *periods = periods_of(profile, &count);
	uint64_t largest_mean = 1;
	for (size_t i = 0; i < count; i++) {
		sampled_events += periods[i].samples > 0;
		largest_mean = max_u64(largest_mean, mean_weight(&periods[i]));
	}
	for (size_t i = 0; rows[i] && console_drain(console); i++) {
		if (!rows[i]->samples)
			continue;
		write_stack(profile, rows[i], sampled_events > 1, &console->out);
		buf_printf(&console->out, " %" PRIu64 "\n", weight_of(profile, rows[i], largest_mean));
	}
	free(rows);
}
