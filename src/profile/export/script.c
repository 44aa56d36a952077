#include "profile/export/script.h"

#include "base/text/escape.h"
#include "base/time/clock.h"
#include "symbol/frames.h"

#include <inttypes.h>

#define ADDRESS_COLUMNS 16

/* It is followed by the sample's text so far. */
struct waiter {
	uint32_t size;
	uint32_t kept_size; /* if frames come. Less than `size` if the only frame so far is the sample's own address */
};

void script_free(struct script *script)
{
	script_flush(script);
	map64_free(&script->symbols);
	map64_free(&script->images);
	dictionary_free(&script->escaped);
	buf_free(&script->waiter);
	buf_free(&script->scratch);
}

/* Viewers take an image's name to have no space in it. */
static void escape_image(struct buf *out, const char *name)
{
	for (size_t length; *name; name += length + (name[length] == ' ')) {
		length = strcspn(name, " ");
		escape_terminal_bytes(out, name, length);
		if (name[length])
			buf_append(out, "\\x20", 4);
	}
}

/* For a name that stays at its address. */
static void add_name(struct script *script, struct buf *out, const char *name, bool is_image)
{
	struct map64_slot *slot = map64_insert(is_image ? &script->images : &script->symbols, (uintptr_t)name);

	if (UNLIKELY(slot && !slot->pointer)) {
		buf_truncate(&script->scratch, 0);
		(is_image ? escape_image : escape_terminal)(&script->scratch, name);
		if (!script->scratch.failed)
			slot->pointer =
				dictionary_add(&script->escaped, buf_text(&script->scratch), script->scratch.size);
	}

	const struct dictionary_entry *entry = slot ? slot->pointer : NULL;
	if (LIKELY(entry))
		buf_append(out, entry->key, entry->size);
	else
		out->failed = true;
}

static void add_hex(struct buf *out, uint64_t value, size_t columns)
{
	char text[ADDRESS_COLUMNS];
	size_t length = 0;

	memset(text, ' ', sizeof(text));
	do {
		text[sizeof(text) - ++length] = "0123456789abcdef"[value & 15];
	} while (value >>= 4);
	length = max_u64(length, columns);
	buf_append(out, text + sizeof(text) - length, length);
}

static void begin_frame(struct script *script, struct buf *out, uint64_t address, const char *symbol, uint64_t offset)
{
	buf_append(out, "\t", 1);
	add_hex(out, address, ADDRESS_COLUMNS);
	buf_append(out, " ", 1);
	if (symbol && *symbol) {
		add_name(script, out, symbol, false);
		buf_append(out, "+0x", 3);
		add_hex(out, offset, 0);
	} else {
		buf_append(out, "[unknown]", 9);
	}
}

static void add_frame(struct script *script, struct buf *out, const struct location *location, uint64_t address)
{
	const struct dso *dso = location->dso;

	if (UNLIKELY(script->with_inlined)) {
		const struct source source = resolver_source(script->resolver, location);

		for (size_t i = 0; i + 1 < source.count; i++) {
			begin_frame(script, out, address, source.frames[i].function, location->offset);
			buf_append(out, " (inlined)\n", 11);
		}
	}
	begin_frame(script, out, address, location->symbol, location->offset);
	buf_append(out, " (", 2);
	if (dso->kind == DSO_JIT)
		buf_printf(out, "/tmp/perf-%" PRIu32 ".map", dso->place.tid);
	else
		add_name(script, out, dso->kind == DSO_MODULE ? dso->path : dso_label(dso), true);
	buf_append(out, ")\n", 2);
}

static void add_frames(struct script *script, struct buf *out, struct frame_walk *walk)
{
	const struct sample *sample = &walk->record->sample;
	struct location location;

	while (resolver_next_frame(script->resolver, walk, &location)) {
		/* A return address is looked up by the byte before it, and shown as it was recorded. */
		const bool is_in_chain = !walk->is_past_chain;

		add_frame(script, out, &location,
			  is_in_chain ? load_u64(sample->callchain + 8 * (walk->next - 1)) : walk->address);
	}
}

/* Viewers take a line that starts with '#' for a comment, with '{' or '[' for JSON, and with a space for a frame. */
static void add_command(struct script *script, struct buf *out, const char *command)
{
	const size_t start = out->size;

	if (!*command) {
		buf_append(out, "\"\"", 2);
	} else if (strchr("#{[ ", *command)) {
		buf_printf(out, "\\x%02x", (unsigned int)*command);
		escape_terminal(out, command + 1);
	} else {
		add_name(script, out, command, false);
	}
	/* speedscope needs two characters before the space. */
	buf_append(out, "  ", out->size == start + 1 ? 2 : 1);
}

static void add_heading(struct script *script, struct buf *out, const struct script_sample *placed)
{
	const struct sample *sample = &placed->record->sample;

	add_command(script, out, resolver_command(script->resolver, sample->pid, sample->tid));
	buf_printf(out, "%5" PRIu32 "/%-5" PRIu32 " ", sample->pid, sample->tid);
	if (placed->record->event->attr.sample_type & PERF_SAMPLE_CPU)
		buf_printf(out, "[%03" PRIu32 "] ", sample->cpu);
	buf_printf(out, "%5" PRIu64 ".%06" PRIu64 ": ", placed->time_ns / NS_PER_S,
		   placed->time_ns % NS_PER_S / NS_PER_US);
	if (!placed->fields)
		buf_printf(out, "%10" PRIu64 " ", placed->period);
	add_name(script, out, placed->event, false);
	buf_append(out, ": ", 2);
	if (placed->fields)
		buf_append(out, placed->fields, strlen(placed->fields));
	buf_append(out, "\n", 1);
}

static void write_waiters(void *context, const void *waiters, size_t size, const struct data_record *frames)
{
	struct script *script = context;
	struct buf *out = script->output.text;
	struct waiter waiter;

	for (const char *at = waiters, *end = at + size; at < end && script->output.drain(script->output.context);
	     at += sizeof(waiter) + waiter.size) {
		struct frame_walk walk = { .record = frames, .chain_only = true };

		memcpy(&waiter, at, sizeof(waiter));
		buf_append(out, at + sizeof(waiter), waiter.kept_size);
		if (frames)
			add_frames(script, out, &walk);
		if (!walk.frames)
			buf_append(out, at + sizeof(waiter) + waiter.kept_size, waiter.size - waiter.kept_size);
		buf_append(out, "\n", 1);
	}
}

static void add_deferred(struct script *script, const struct script_sample *sample)
{
	struct frame_walk walk = { .record = sample->record };
	struct buf *text = &script->waiter;
	struct waiter waiter;

	buf_truncate(text, 0);
	buf_extend(text, sizeof(waiter));
	add_heading(script, text, sample);
	waiter.kept_size = (uint32_t)(text->size - sizeof(waiter));
	add_frames(script, text, &walk);
	waiter.size = (uint32_t)(text->size - sizeof(waiter));
	if (walk.frames)
		waiter.kept_size = waiter.size;
	if (text->failed || text->size > UINT32_MAX) {
		script->output.text->failed = true;
		return;
	}
	memcpy(text->data, &waiter, sizeof(waiter));
	script->deferred.settle = write_waiters;
	script->deferred.context = script;
	if (!deferred_wait(&script->deferred, &sample->record->sample, text->data, text->size))
		script->output.text->failed = true;
}

void script_add(struct script *script, const struct script_sample *sample)
{
	struct frame_walk walk = { .record = sample->record };
	struct buf *out = script->output.text;

	if (UNLIKELY(is_deferred(&sample->record->sample))) {
		add_deferred(script, sample);
	} else if (script->output.drain(script->output.context)) {
		add_heading(script, out, sample);
		add_frames(script, out, &walk);
		buf_append(out, "\n", 1);
	}
}

void script_learn(struct script *script, const struct data_record *record)
{
	if (!deferred_learn(&script->deferred, record))
		script->output.text->failed = true;
}

void script_flush(struct script *script)
{
	deferred_give_up(&script->deferred);
}
