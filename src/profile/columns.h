/*
 * columns.h - the part of a table's line that shows a row's sort keys.
 */
#ifndef FASTREC_PROFILE_COLUMNS_H
#define FASTREC_PROFILE_COLUMNS_H

#include "profile/rows.h"
#include "profile/screen.h"

/* Set the first two fields and zero the rest. Measure all rows, fit, and then write. */
struct columns {
	struct sort_keys keys;
	const struct screen *screen;
	size_t widths[SORT_KEY_COUNT]; /* by key */
	bool lacks_dso;		       /* columns_fit() has taken that key out */
};

/* `scratch` is left as it was. */
void columns_measure(struct columns *columns, const struct row *row, struct buf *scratch);

/*
 * `taken` is the width of the numbers before them, and `optional` that of further numbers. Where names would get too
 * short, those are left out, and next the column of the DSO. Returns whether the optional numbers have room.
 */
bool columns_fit(struct columns *columns, size_t taken, size_t optional);

/* Ends the line. A row of NULL gives the headings. */
void columns_write(const struct columns *columns, const struct row *row, struct buf *out);

/* Appends a frame as the column for `sym` shows it. Without a symbol, it names the DSO if names_dso. */
void columns_write_symbol(const struct profile_frame *frame, bool names_dso, struct buf *out);

#endif
