#include "profile/table.h"

#include "base/text/escape.h"
#include "base/text/units.h"

#include <inttypes.h>

#define MAX_COLUMN_WIDTH 40
#define UNKNOWN "[unknown]"

static void write_cell(const struct row_key *key, enum sort_key column, struct buf *out)
{
	if (column == SORT_PID || column == SORT_TID)
		buf_printf(out, "%" PRId32 ":", (int32_t)(column == SORT_PID ? key->pid : key->tid));
	if (column == SORT_SYM) {
		buf_printf(out, "[%c] ", row_mode_mark(key));
		escape_terminal(out, key->symbol ? key->symbol : UNKNOWN);
		buf_printf(out, "%s", key->is_inlined ? " (inlined)" : "");
	} else if (column == SORT_SRCLINE) {
		escape_terminal(out, key->file ? key->file : UNKNOWN);
		if (key->file)
			buf_printf(out, ":%" PRIu32, key->line);
	} else if (column == SORT_CPU) {
		buf_printf(out, "%" PRId32, (int32_t)key->cpu);
	} else if (column == SORT_DSO) {
		escape_terminal(out, key->dso);
	} else {
		escape_terminal(out, column == SORT_PID ? key->process : key->command);
	}
}

static size_t characters_from(const struct buf *text, size_t start)
{
	size_t count = 0;

	for (size_t i = start; i < text->size; i++)
		count += (text->data[i] & 0xc0) != 0x80;
	return count;
}

/* The headings if key is NULL. */
static void write_cells(const struct sort_keys *keys, const struct row_key *key, const size_t *widths, struct buf *out)
{
	static const char *const headings[SORT_KEY_COUNT] = { "Command", "Process", "Thread", "CPU",
							      "Image",	 "Symbol",  "Source" };

	for (size_t i = 0; i < keys->count; i++) {
		buf_printf(out, "  ");

		const size_t start = out->size;
		if (key)
			write_cell(key, keys->list[i], out);
		else
			buf_printf(out, "%s", headings[keys->list[i]]);
		if (i + 1 < keys->count)
			buf_printf(out, "%*s", (int)sub_or_zero(widths[i], characters_from(out, start)), "");
	}
	buf_printf(out, "\n");
}

static void measure_columns(const struct sort_keys *keys, struct entry *const *rows, size_t *widths,
			    struct buf *scratch)
{
	const size_t start = scratch->size;

	for (size_t i = 0; i + 1 < keys->count; i++) {
		widths[i] = strlen("Command");
		for (struct entry *const *row = rows; *row; row++) {
			write_cell(row_key_of(*row), keys->list[i], scratch);
			widths[i] = clamp_u64(characters_from(scratch, start), widths[i], MAX_COLUMN_WIDTH);
			buf_truncate(scratch, start);
		}
	}
}

void table_write(const struct profile *profile, struct entry *const *rows, const struct profile_output *output)
{
	struct buf *out = output->text;
	size_t widths[SORT_KEY_COUNT] = { 0 };

	measure_columns(&profile->keys, rows, widths, out);
	for (size_t i = 0; rows[i] && output->drain(output->context); i++) {
		const struct row_key *key = row_key_of(rows[i]);
		const struct profile_event *event = &profile->events[key->event];

		if (!i || key->event != row_key_of(rows[i - 1])->event) {
			buf_printf(out, "\n# Event: ");
			escape_terminal(out, event->name);
			buf_printf(out, ", %" PRIu64 " sample%s\n#  Share    Samples", event->samples,
				   plural(event->samples));
			write_cells(&profile->keys, NULL, widths, out);
		}

		const double share = event->period ? (double)rows[i]->period / (double)event->period
						   : (double)rows[i]->samples / (double)event->samples;
		buf_printf(out, "%7.2f%% %10" PRIu64, 100 * share, rows[i]->samples);
		write_cells(&profile->keys, key, widths, out);
	}
}
