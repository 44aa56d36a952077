/*
 * columns.h - the part of a table's line that shows a row's sort keys.
 */
#ifndef FASTREC_PROFILE_COLUMNS_H
#define FASTREC_PROFILE_COLUMNS_H

#include "profile/rows.h"
#include "profile/screen.h"

/* Set the first two fields and zero the rest. Measure all rows, fit, and then write. */
struct columns {
	const struct sort_keys *keys;
	const struct screen *screen;
	size_t widths[SORT_KEY_COUNT];
};

/* `scratch` is left as it was. */
void columns_measure(struct columns *columns, const struct row *row, struct buf *scratch);

/* `taken` is the width of what stands before them. */
void columns_fit(struct columns *columns, size_t taken);

/* Ends the line. A row of NULL gives the headings. */
void columns_write(const struct columns *columns, const struct row *row, struct buf *out);

/* Appends a frame as the column for `sym` shows it. Without a symbol, it names the DSO if names_dso. */
void columns_write_symbol(const struct profile_frame *frame, bool names_dso, struct buf *out);

#endif
