#include "fastread/trace/backlog.h"

#include "base/text/units.h"

#include <stdlib.h>

/* The lines of one record's frames, which all of its samples share. */
struct frames_text {
	struct buf lines;
	size_t users;
};

struct place {
	uint64_t offset; /* in the whole trace */
	bool is_settled;
	struct frames_text *frames; /* or NULL */

	/* Of a doubtful line. */
	bool is_retracted;
	uint64_t time_ns, size;
	uint64_t previous; /* what last_doubtful was before it */
};

static uint64_t place_count(const struct backlog *backlog)
{
	return backlog->dropped_places + backlog->places.size / sizeof(struct place);
}

static struct place *place_at(const struct backlog *backlog, uint64_t number)
{
	return (struct place *)(void *)backlog->places.data + (number - backlog->dropped_places);
}

static void release_frames(struct backlog *backlog, struct frames_text *frames)
{
	if (!frames || --frames->users)
		return;
	backlog->frames_bytes -= sizeof(*frames) + frames->lines.capacity;
	buf_free(&frames->lines);
	free(frames);
}

static struct frames_text *make_frames(struct backlog *backlog, const struct data_record *record)
{
	struct frames_text *frames = calloc(1, sizeof(*frames));

	if (frames) {
		line_add_frames(&frames->lines, backlog->resolver, record, true);
		frames->users = 1;
		backlog->frames_bytes += sizeof(*frames) + frames->lines.capacity;
	}
	backlog->text.failed |= !frames || frames->lines.failed;
	return frames;
}

static void print_late_frames(struct backlog *backlog, const struct frames_text *frames, size_t samples)
{
	const struct actor actor = actor_of(backlog->resolver, backlog->record);

	line_begin(&backlog->text, &backlog->clock, backlog->record->sample.time_ns, &actor);
	buf_printf(&backlog->text, "user frames of %zu earlier sample%s\n", samples, plural(samples));
	buf_append(&backlog->text, frames->lines.data, frames->lines.size);
}

/* A waiter is the number of a place. */
static void settle(void *context, const void *waiters, size_t size, const struct data_record *record)
{
	struct backlog *backlog = context;
	struct frames_text *frames = record ? make_frames(backlog, record) : NULL;
	const uint64_t *numbers = waiters;
	size_t late = 0;

	for (size_t i = 0; i < size / sizeof(*numbers); i++) {
		if (numbers[i] < backlog->next_place) {
			late++;
			continue;
		}
		place_at(backlog, numbers[i])->is_settled = true;
		place_at(backlog, numbers[i])->frames = frames;
		if (frames)
			frames->users++;
	}
	if (late && frames)
		print_late_frames(backlog, frames, late);
	release_frames(backlog, frames);
}

void backlog_init(struct backlog *backlog, struct printer *printer, struct resolver *resolver)
{
	*backlog = (struct backlog){ .printer = printer,
				     .resolver = resolver,
				     .deferred = { .settle = settle, .context = backlog } };
}

void backlog_free(struct backlog *backlog)
{
	backlog_give_up(backlog);
	for (uint64_t number = backlog->next_place; number < place_count(backlog); number++)
		release_frames(backlog, place_at(backlog, number)->frames);
	buf_free(&backlog->places);
	buf_free(&backlog->text);
}

static uint64_t end_offset(const struct backlog *backlog)
{
	return backlog->dropped_bytes + backlog->text.size;
}

void backlog_await_frames(struct backlog *backlog, const struct sample *sample)
{
	const struct place place = { .offset = end_offset(backlog) };
	const uint64_t number = place_count(backlog);

	buf_append(&backlog->places, &place, sizeof(place));
	if (backlog->places.failed || !deferred_wait(&backlog->deferred, sample, &number, sizeof(number)))
		backlog->text.failed = true;
}

void backlog_begin_doubtful(struct backlog *backlog, uint64_t time_ns)
{
	const struct place place = { .offset = end_offset(backlog),
				     .time_ns = time_ns,
				     .previous = backlog->last_doubtful };

	buf_append(&backlog->places, &place, sizeof(place));
	backlog->text.failed |= backlog->places.failed;
	backlog->last_doubtful = backlog->places.failed ? 0 : place_count(backlog);
}

/* NULL if none is held. */
static struct place *last_doubtful(const struct backlog *backlog)
{
	return backlog->last_doubtful > backlog->next_place ? place_at(backlog, backlog->last_doubtful - 1) : NULL;
}

void backlog_end_doubtful(struct backlog *backlog)
{
	struct place *place = last_doubtful(backlog);

	if (place)
		place->size = end_offset(backlog) - place->offset;
}

void backlog_retract(struct backlog *backlog, uint64_t after_ns)
{
	for (struct place *place; (place = last_doubtful(backlog)) && place->time_ns > after_ns;) {
		place->is_settled = place->is_retracted = true;
		backlog->last_doubtful = place->previous;
	}
}

void backlog_learn(struct backlog *backlog, const struct data_record *record)
{
	backlog->record = record;
	if (!deferred_learn(&backlog->deferred, record))
		backlog->text.failed = true;
}

void backlog_confirm(struct backlog *backlog)
{
	for (struct place *place; (place = last_doubtful(backlog)); backlog->last_doubtful = place->previous)
		place->is_settled = true;
}

void backlog_give_up(struct backlog *backlog)
{
	deferred_give_up(&backlog->deferred);
	backlog_confirm(backlog);
}

static void pass_on_text(struct backlog *backlog, size_t end)
{
	buf_append(&backlog->printer->out, buf_text(&backlog->text) + backlog->text_start, end - backlog->text_start);
	backlog->text_start = end;
}

/* Removes the first `size` bytes if that is at least half of them, which keeps the cost of moving the rest linear. */
static size_t drop_front(struct buf *buf, size_t size)
{
	if (!size || size < buf->size / 2)
		return 0;
	memmove(buf->data, buf->data + size, buf->size - size);
	buf_truncate(buf, buf->size - size);
	return size;
}

static size_t held_bytes(const struct backlog *backlog)
{
	return backlog->text.size - backlog->text_start + backlog->frames_bytes +
	       (size_t)(place_count(backlog) - backlog->next_place) * sizeof(struct place);
}

/* Places before `overdue` wait no longer. */
static bool drain(struct backlog *backlog, uint64_t overdue)
{
	struct printer *printer = backlog->printer;

	for (; backlog->next_place < place_count(backlog); backlog->next_place++) {
		const struct place *place = place_at(backlog, backlog->next_place);

		pass_on_text(backlog, (size_t)(place->offset - backlog->dropped_bytes));
		if (!place->is_settled && backlog->next_place >= overdue && held_bytes(backlog) <= BACKLOG_MAX_BYTES)
			break;
		if (place->is_retracted) {
			backlog->text_start += (size_t)place->size;
			backlog->retracted_end = place->offset + place->size;
		}
		if (place->frames && place->offset > backlog->retracted_end)
			buf_append(&printer->out, place->frames->lines.data, place->frames->lines.size);
		release_frames(backlog, place->frames);
		printer_drain(printer);
	}
	if (backlog->next_place == place_count(backlog))
		pass_on_text(backlog, backlog->text.size);

	const size_t passed_places = (size_t)(backlog->next_place - backlog->dropped_places);
	const size_t dropped = drop_front(&backlog->text, backlog->text_start);
	backlog->dropped_places +=
		drop_front(&backlog->places, passed_places * sizeof(struct place)) / sizeof(struct place);
	backlog->dropped_bytes += dropped;
	backlog->text_start -= dropped;
	printer->out.failed |= backlog->text.failed;
	return printer_drain(printer);
}

bool backlog_drain(struct backlog *backlog)
{
	return drain(backlog, 0);
}

int backlog_drain_live(struct backlog *backlog, uint64_t wall_ns)
{
	drain(backlog, wall_ns >= backlog->noticed_ns + BACKLOG_PATIENCE_NS ? backlog->noticed_places : 0);
	if (backlog->next_place == place_count(backlog))
		return -1;
	if (backlog->next_place >= backlog->noticed_places) {
		backlog->noticed_places = place_count(backlog);
		backlog->noticed_ns = wall_ns;
	}
	return (int)(sub_or_zero(backlog->noticed_ns + BACKLOG_PATIENCE_NS, wall_ns) / NS_PER_MS + 1);
}
