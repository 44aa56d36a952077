#include "profile/table.h"

#include "base/text/escape.h"
#include "base/text/units.h"

#include <inttypes.h>

#define MAX_COLUMN_WIDTH 40
#define UNKNOWN "[unknown]"

static void write_cell(const struct row *row, enum sort_key column, struct buf *out)
{
	if (column == SORT_PID || column == SORT_TID)
		buf_printf(out, "%" PRId32 ":", (int32_t)(column == SORT_PID ? row->thread.pid : row->thread.tid));
	if (column == SORT_SYM) {
		buf_printf(out, "[%c] ", row_mode_mark(row));
		escape_terminal(out, row->frame.symbol ? row->frame.symbol : UNKNOWN);
		buf_printf(out, "%s", row->frame.is_inlined ? " (inlined)" : "");
	} else if (column == SORT_SRCLINE) {
		escape_terminal(out, row->frame.file ? row->frame.file : UNKNOWN);
		if (row->frame.file)
			buf_printf(out, ":%" PRIu32, row->frame.line);
	} else if (column == SORT_CPU) {
		buf_printf(out, "%" PRId32, (int32_t)row->thread.cpu);
	} else if (column == SORT_DSO) {
		escape_terminal(out, row->frame.dso);
	} else {
		escape_terminal(out, column == SORT_PID ? row->thread.process : row->thread.command);
	}
}

static size_t characters_from(const struct buf *text, size_t start)
{
	size_t count = 0;

	for (size_t i = start; i < text->size; i++)
		count += (text->data[i] & 0xc0) != 0x80;
	return count;
}

/* The headings if row is NULL. */
static void write_cells(const struct sort_keys *keys, const struct row *row, const size_t *widths, struct buf *out)
{
	static const char *const headings[SORT_KEY_COUNT] = { "Command", "Process", "Thread", "CPU",
							      "Image",	 "Symbol",  "Source" };

	for (size_t i = 0; i < keys->count; i++) {
		buf_printf(out, "  ");

		const size_t start = out->size;
		if (row)
			write_cell(row, keys->list[i], out);
		else
			buf_printf(out, "%s", headings[keys->list[i]]);
		if (i + 1 < keys->count)
			buf_printf(out, "%*s", (int)sub_or_zero(widths[i], characters_from(out, start)), "");
	}
	buf_printf(out, "\n");
}

static void measure_columns(const struct rows *rows, size_t *widths, struct buf *scratch)
{
	const struct sort_keys *keys = rows->keys;
	const size_t start = scratch->size;

	for (size_t i = 0; i + 1 < keys->count; i++) {
		widths[i] = strlen("Command");
		for (const struct row *row = rows->list; row < rows->list + rows->count; row++) {
			write_cell(row, keys->list[i], scratch);
			widths[i] = clamp_u64(characters_from(scratch, start), widths[i], MAX_COLUMN_WIDTH);
			buf_truncate(scratch, start);
		}
	}
}

void table_write(const struct profile *profile, const struct rows *rows, const struct profile_output *output)
{
	struct buf *out = output->text;
	size_t widths[SORT_KEY_COUNT] = { 0 };

	measure_columns(rows, widths, out);
	for (size_t i = 0; i < rows->count && output->drain(output->context); i++) {
		const struct row *row = &rows->list[i];
		const struct profile_event *event = &profile->events[row->thread.event];

		if (!i || row->thread.event != row[-1].thread.event) {
			buf_printf(out, "\n# Event: ");
			escape_terminal(out, event->name);
			buf_printf(out, ", %" PRIu64 " sample%s\n#  Share    Samples", event->samples,
				   plural(event->samples));
			write_cells(rows->keys, NULL, widths, out);
		}

		const double share = event->period ? (double)row->period / (double)event->period
						   : (double)row->samples / (double)event->samples;
		buf_printf(out, "%7.2f%% %10" PRIu64, 100 * share, row->samples);
		write_cells(rows->keys, row, widths, out);
	}
}
