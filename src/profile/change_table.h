/*
 * change_table.h - what grew and what shrank, as a table for people with a heading for each pair of events.
 */
#ifndef FASTREC_PROFILE_CHANGE_TABLE_H
#define FASTREC_PROFILE_CHANGE_TABLE_H

#include "profile/changes.h"
#include "profile/output.h"
#include "profile/screen.h"

/* What output->text holds so far counts against the screen's height. */
void change_table_write(const struct profile *profile, const struct changes *changes, const struct screen *screen,
			const struct profile_output *output);

#endif
