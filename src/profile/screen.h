/*
 * screen.h - fits text to a terminal. All text here is well-formed UTF-8 without control characters, as from escape.h.
 */
#ifndef FASTREC_PROFILE_SCREEN_H
#define FASTREC_PROFILE_SCREEN_H

#include "base/container/buf.h"

#define NO_LIMIT SIZE_MAX

/* Zeroed memory stands for a pipe, which gets everything. */
struct screen {
	size_t columns, lines; /* 0 unless it is a terminal */
	bool has_limit;	       /* the user has given one */
	size_t limit;	       /* of rows for each event, or NO_LIMIT */
};

/* How many rows each of that many tables may have, if they follow `before` and each has `other_lines` too. */
size_t screen_rows(const struct screen *screen, const struct buf *before, size_t tables, size_t other_lines);

/* Each of the next three is about the end of `text`, from the offset `start` on. */

/* The columns that it takes. */
size_t screen_width(const struct buf *text, size_t start);

/* Makes a name at most that wide: "..." stands for its template arguments, and if need be for its middle. */
void screen_shorten(struct buf *text, size_t start, size_t width);

/* Breaks each line that is too long between its words. The lines start with '#', as do those that are added. */
void screen_wrap(const struct screen *screen, struct buf *text, size_t start);

/* Appends the line that ends a table of which so many rows are left out, if any are. */
void screen_write_rest(const struct screen *screen, size_t rows, struct buf *out);

struct amount {
	char text[32];
};

/* One word with four digits, such as "2.001s" or "350.0us", and "1.250k" or "7". The value is not negative. */
struct amount amount_of_time(double ns);
struct amount amount_of_count(double count);

#endif
