/*
 * call_table.h - a call tree as an indented table for people.
 */
#ifndef FASTREC_PROFILE_CALL_TABLE_H
#define FASTREC_PROFILE_CALL_TABLE_H

#include "profile/call_tree.h"
#include "profile/output.h"
#include "profile/screen.h"

/* An empty line, the event, the function, the headings, the root, and the count of the rest. */
#define CALL_TABLE_OTHER_LINES 6

/* The tree has been pruned. */
void call_table_write(const struct profile *profile, const struct call_tree *tree, const struct screen *screen,
		      const struct profile_output *output);

#endif
