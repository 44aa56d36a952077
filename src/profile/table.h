/*
 * table.h - a profile's rows as a table for people, with a heading for each event.
 */
#ifndef FASTREC_PROFILE_TABLE_H
#define FASTREC_PROFILE_TABLE_H

#include "profile/output.h"
#include "profile/rows.h"

/* `rows` is from rows_sorted(). */
void table_write(const struct profile *profile, struct entry *const *rows, const struct profile_output *output);

#endif
