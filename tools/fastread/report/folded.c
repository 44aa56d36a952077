/*
 * A profile's stacks, one to a line: the frames from the outermost with ';' between them, a space, and the samples.
 */
#include "fastread/report/profile.h"

#include "base/escape.h"

#include <inttypes.h>
#include <stdlib.h>

#define FIRST_FRAME 2 /* after the event and the command */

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

static void write_stack(const struct profile *profile, const struct entry *row, bool with_event, struct buf *out)
{
	const uintptr_t *stack = (const void *)row->key;

	/* Samples of different events do not add up, so each event gets a tower of its own. */
	if (with_event) {
		escape_folded(out, profile->stream->events[stack[0]]->name);
		buf_append(out, ";", 1);
	}
	escape_folded(out, name_in(stack[1]));
	for (size_t i = row->size / sizeof(*stack); i-- > FIRST_FRAME;)
		write_frame(stack[i], out);
	buf_printf(out, " %" PRIu64 "\n", row->samples);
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

	const bool with_event =
		rows[0] && memcmp(rows[0]->key, rows[profile->rows.count - 1]->key, sizeof(uintptr_t)) != 0;
	for (size_t i = 0; rows[i] && console_drain(console); i++)
		write_stack(profile, rows[i], with_event, &console->out);
	free(rows);
}
