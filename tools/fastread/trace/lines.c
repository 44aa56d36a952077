#include "fastread/trace/lines.h"

#include "symbol/frames.h"

#include "base/text/escape.h"
#include "base/time/clock.h"
#include "fastread/input/dates.h"

#include <inttypes.h>
#include <stdio.h>

#define COMMAND_COLUMNS 15
#define MIN_TEXT_BYTES 3 /* fewer are more likely a small number */

struct actor actor_of(struct resolver *resolver, const struct data_record *record)
{
	const struct sample *sample = &record->sample;

	return (struct actor){
		.command = resolver_command(resolver, sample->pid, sample->tid),
		.pid = sample->pid,
		.tid = sample->tid,
		.cpu = sample->cpu,
		.has_cpu = record->event->attr.sample_type & PERF_SAMPLE_CPU,
	};
}

void line_add_seconds(struct buf *out, uint64_t ns)
{
	char text[32];

	buf_append(out, text,
		   (size_t)snprintf(text, sizeof(text), "%" PRIu64 ".%09" PRIu64, ns / NS_PER_S, ns % NS_PER_S));
}

void line_add_time(struct buf *out, const struct line_clock *clock, uint64_t time_ns)
{
	if (clock->shows_dates)
		date_format_iso(out, time_ns + clock->offset_ns, 9);
	else
		line_add_seconds(out, time_ns);
}

void line_begin(struct buf *out, const struct line_clock *clock, uint64_t time_ns, const struct actor *actor)
{
	const int padding = (int)sub_or_zero(COMMAND_COLUMNS, strlen(actor->command));
	char text[64];

	line_add_time(out, clock, time_ns);
	if (actor->has_cpu)
		snprintf(text, sizeof(text), " [%03" PRIu32 "] %*s", actor->cpu, padding, "");
	else
		snprintf(text, sizeof(text), " [---] %*s", padding, "");
	buf_append(out, text, strlen(text));
	escape_terminal(out, actor->command);
	snprintf(text, sizeof(text), " %7" PRId32 "/%-7" PRId32 " ", (int32_t)actor->pid, (int32_t)actor->tid);
	buf_append(out, text, strlen(text));
}

void line_add_location(struct buf *out, const struct location *location)
{
	if (location->symbol)
		escape_terminal(out, location->symbol);
	buf_printf(out, "%s0x%" PRIx64 " (", location->symbol ? "+" : "", location->offset);
	escape_terminal(out, location->dso->name);
	buf_append(out, ")", 1);
}

static size_t leading_text(const uint8_t *bytes, size_t size)
{
	size_t length = 0;

	while (length < size &&
	       ((bytes[length] >= ' ' && bytes[length] < 0x7f) || bytes[length] == '\n' || bytes[length] == '\t'))
		length++;
	return length >= MIN_TEXT_BYTES ? length : 0;
}

void line_add_payload(struct buf *out, const uint8_t *bytes, size_t size)
{
	static const char digits[] = "0123456789abcdef";
	const size_t text = leading_text(bytes, size);
	size_t end = size;

	while (end > text && !bytes[end - 1])
		end--;
	if (text) {
		buf_append(out, "\"", 1);
		escape_terminal_bytes(out, bytes, text);
		buf_append(out, "\"", 1);
	}
	for (size_t i = 0; i < size && (!text || end > text); i++) {
		const char pair[] = { ' ', digits[bytes[i] >> 4], digits[bytes[i] & 15] };
		const size_t skipped = !i && !text;

		buf_append(out, pair + skipped, sizeof(pair) - skipped);
	}
}

void line_add_frames(struct buf *out, struct resolver *resolver, const struct data_record *record, bool chain_only)
{
	struct frame_walk walk = { .record = record, .chain_only = chain_only };
	struct location frame;

	while (resolver_next_frame(resolver, &walk, &frame)) {
		buf_append(out, "\t", 1);
		line_add_location(out, &frame);
		buf_append(out, "\n", 1);
	}
}
