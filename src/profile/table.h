/*
 * table.h - a profile's rows as a table for people, with a heading for each event.
 */
#ifndef FASTREC_PROFILE_TABLE_H
#define FASTREC_PROFILE_TABLE_H

#include "profile/output.h"
#include "profile/rows.h"
#include "profile/screen.h"

/* What output->text holds so far counts against the screen's height. */
void table_write(const struct profile *profile, const struct rows *rows, const struct screen *screen,
		 const struct profile_output *output);

/* The parts that a call tree shares with it. `self` is NULL for a table without that column. */

/* Appends an empty line, and one that names the event. */
void table_write_event(const struct profile_event *event, struct buf *out);

/* Both append the start of a line, and return its width. */
size_t table_write_headings(const struct profile_event *event, bool with_self, bool with_samples, struct buf *out);
size_t table_write_numbers(const struct profile_event *event, struct weight total, const struct weight *self,
			   bool with_samples, struct buf *out);

#endif
