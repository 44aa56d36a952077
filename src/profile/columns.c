#include "profile/columns.h"

#include "base/text/escape.h"

#include <inttypes.h>

#define HEADING_WIDTH 7 /* of the widest */
#define MAX_PADDED_WIDTH 40
#define SPACING "  "
#define UNKNOWN "[unknown]"

void columns_write_symbol(const struct profile_frame *frame, bool names_dso, struct buf *out)
{
	buf_printf(out, "[%c] ", mode_mark(frame));
	escape_terminal(out, frame->symbol ? frame->symbol : UNKNOWN);
	if (!frame->symbol && names_dso && strcmp(frame->dso, UNKNOWN) != 0) {
		buf_printf(out, " in ");
		escape_terminal(out, frame->dso);
	}
	buf_printf(out, "%s", frame->is_inlined ? " (inlined)" : "");
}

static void write_cell(const struct row *row, enum sort_key column, struct buf *out)
{
	if (column == SORT_PID || column == SORT_TID)
		buf_printf(out, "%" PRId32 ":", (int32_t)(column == SORT_PID ? row->thread.pid : row->thread.tid));
	if (column == SORT_SYM) {
		columns_write_symbol(&row->frame, false, out);
	} else if (column == SORT_SRCLINE) {
		escape_terminal(out, row->frame.file ? row->frame.file : UNKNOWN);
		if (row->frame.file)
			buf_printf(out, ":%" PRIu32, row->frame.line);
	} else if (column == SORT_CPU) {
		buf_printf(out, "%" PRId32, (int32_t)row->thread.cpu);
	} else if (column == SORT_CGROUP) {
		escape_terminal(out, row->thread.cgroup ? row->thread.cgroup : UNKNOWN);
	} else if (column == SORT_DSO) {
		escape_terminal(out, row->frame.dso);
	} else {
		escape_terminal(out, column == SORT_PID ? row->thread.process : row->thread.command);
	}
}

void columns_measure(struct columns *columns, const struct row *row, struct buf *scratch)
{
	const size_t start = scratch->size;
	const bool is_terminal = columns->screen->columns;

	for (size_t i = 0; i + !is_terminal < columns->keys->count; i++) {
		write_cell(row, columns->keys->list[i], scratch);
		columns->widths[i] = clamp_u64(screen_width(scratch, start), columns->widths[i],
					       is_terminal ? columns->screen->columns : MAX_PADDED_WIDTH);
		buf_truncate(scratch, start);
	}
}

/* The column that can best spare room. A symbol or a path may be twice as wide as another name. */
static size_t widest_column(const struct columns *columns)
{
	size_t widest = 0, most = 0;

	for (size_t i = 0; i < columns->keys->count; i++) {
		const enum sort_key key = columns->keys->list[i];
		const bool is_long = key == SORT_SYM || key == SORT_SRCLINE || key == SORT_CGROUP;
		const size_t width = columns->widths[i] * (is_long ? 1 : 2);

		if (columns->widths[i] > HEADING_WIDTH && width > most) {
			widest = i;
			most = width;
		}
	}
	return widest;
}

void columns_fit(struct columns *columns, size_t taken)
{
	for (size_t i = 0; i < columns->keys->count; i++) {
		columns->widths[i] = max_u64(columns->widths[i], HEADING_WIDTH);
		taken += strlen(SPACING) + columns->widths[i];
	}
	for (; columns->screen->columns && taken > columns->screen->columns; taken--) {
		size_t *width = &columns->widths[widest_column(columns)];

		if (*width == HEADING_WIDTH)
			return;
		--*width;
	}
}

void columns_write(const struct columns *columns, const struct row *row, struct buf *out)
{
	static const char *const headings[SORT_KEY_COUNT] = {
		[SORT_COMM] = "Command",  [SORT_PID] = "Process", [SORT_TID] = "Thread", [SORT_CPU] = "CPU",
		[SORT_CGROUP] = "Cgroup", [SORT_DSO] = "Image",	  [SORT_SYM] = "Symbol", [SORT_SRCLINE] = "Source",
	};
	const struct sort_keys *keys = columns->keys;

	for (size_t i = 0; i < keys->count; i++) {
		buf_printf(out, SPACING);

		const size_t start = out->size;
		if (row)
			write_cell(row, keys->list[i], out);
		else
			buf_printf(out, "%s", headings[keys->list[i]]);
		if (columns->screen->columns)
			screen_shorten(out, start, columns->widths[i]);
		if (i + 1 < keys->count)
			buf_printf(out, "%*s", (int)sub_or_zero(columns->widths[i], screen_width(out, start)), "");
	}
	buf_printf(out, "\n");
}
