#include "profile/columns.h"

#include "base/text/escape.h"

#include <inttypes.h>

#define HEADING_WIDTH 7 /* of the widest */
#define MAX_PADDED_WIDTH 40
#define MIN_LONG_WIDTH 20 /* to which a symbol or a path is cut before any column is left out */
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

static void write_cell(const struct columns *columns, const struct row *row, enum sort_key column, struct buf *out)
{
	if (column == SORT_PID || column == SORT_TID)
		buf_printf(out, "%" PRId32 ":", (int32_t)(column == SORT_PID ? row->thread.pid : row->thread.tid));
	if (column == SORT_SYM) {
		columns_write_symbol(&row->frame, columns->lacks_dso, out);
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

	for (size_t i = 0; i + !is_terminal < columns->keys.count; i++) {
		const enum sort_key key = columns->keys.list[i];

		write_cell(columns, row, key, scratch);
		columns->widths[key] = clamp_u64(screen_width(scratch, start), columns->widths[key],
						 is_terminal ? columns->screen->columns : MAX_PADDED_WIDTH);
		buf_truncate(scratch, start);
	}
}

static bool is_long(enum sort_key key)
{
	return key == SORT_SYM || key == SORT_SRCLINE || key == SORT_CGROUP;
}

/* The column that can best spare room. A symbol or a path may be twice as wide as another name. */
static enum sort_key widest_column(const struct columns *columns)
{
	enum sort_key widest = columns->keys.list[0];
	size_t most = 0;

	for (size_t i = 0; i < columns->keys.count; i++) {
		const enum sort_key key = columns->keys.list[i];
		const size_t width = columns->widths[key] * (is_long(key) ? 1 : 2);

		if (columns->widths[key] > HEADING_WIDTH && width > most) {
			widest = key;
			most = width;
		}
	}
	return widest;
}

/* Returns false if the line is still too long, or a long name has had to go below MIN_LONG_WIDTH. */
static bool shrink(struct columns *columns, size_t taken)
{
	bool is_legible = true;

	for (size_t i = 0; i < columns->keys.count; i++) {
		size_t *width = &columns->widths[columns->keys.list[i]];

		*width = max_u64(*width, HEADING_WIDTH);
		taken += strlen(SPACING) + *width;
	}
	for (; columns->screen->columns && taken > columns->screen->columns; taken--) {
		const enum sort_key key = widest_column(columns);

		if (columns->widths[key] == HEADING_WIDTH)
			return false;
		columns->widths[key]--;
		is_legible &= !is_long(key) || columns->widths[key] >= MIN_LONG_WIDTH;
	}
	return is_legible;
}

/* A symbol mostly tells its DSO. An unknown one then names it, and so may need all the room that there is. */
static void leave_out_dso(struct columns *columns)
{
	struct sort_keys *keys = &columns->keys;
	size_t count = 0;

	if (!keys->has[SORT_DSO] || !keys->has[SORT_SYM])
		return;
	for (size_t i = 0; i < keys->count; i++) {
		if (keys->list[i] != SORT_DSO)
			keys->list[count++] = keys->list[i];
	}
	keys->count = count;
	keys->has[SORT_DSO] = false;
	columns->lacks_dso = true;
	columns->widths[SORT_SYM] = columns->screen->columns;
}

bool columns_fit(struct columns *columns, size_t taken, size_t optional)
{
	const struct columns measured = *columns;

	if (shrink(columns, taken + optional))
		return true;
	*columns = measured;
	if (!shrink(columns, taken)) {
		*columns = measured;
		leave_out_dso(columns);
		shrink(columns, taken);
	}
	return false;
}

void columns_write(const struct columns *columns, const struct row *row, struct buf *out)
{
	static const char *const headings[SORT_KEY_COUNT] = {
		[SORT_COMM] = "Command",  [SORT_PID] = "Process", [SORT_TID] = "Thread", [SORT_CPU] = "CPU",
		[SORT_CGROUP] = "Cgroup", [SORT_DSO] = "Image",	  [SORT_SYM] = "Symbol", [SORT_SRCLINE] = "Source",
	};
	const struct sort_keys *keys = &columns->keys;

	for (size_t i = 0; i < keys->count; i++) {
		buf_printf(out, SPACING);

		const size_t start = out->size;
		if (row)
			write_cell(columns, row, keys->list[i], out);
		else
			buf_printf(out, "%s", headings[keys->list[i]]);
		if (columns->screen->columns)
			screen_shorten(out, start, columns->widths[keys->list[i]]);
		if (i + 1 < keys->count)
			buf_printf(out, "%*s",
				   (int)sub_or_zero(columns->widths[keys->list[i]], screen_width(out, start)), "");
	}
	buf_printf(out, "\n");
}
