/*
 * table.h - a profile's rows as a table for people, with a heading for each event.
 */
#ifndef FASTREC_PROFILE_TABLE_H
#define FASTREC_PROFILE_TABLE_H

#include "profile/output.h"
#include "profile/rows.h"

void table_write(const struct profile *profile, const struct rows *rows, const struct profile_output *output);

#endif
