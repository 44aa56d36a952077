/*
 * help.h - the option table as text.
 */
#ifndef FASTREC_TOOL_HELP_H
#define FASTREC_TOOL_HELP_H

#include "base/container/buf.h"

void help_append_usage(struct buf *out);

/*
 * One line for each flag, with five fields between tabs: -x, --name, the value's name (in brackets if it is optional),
 * one of "works", "needless" and "refused", and the help. A field that does not apply is "-".
 */
void help_append_table(struct buf *out);

#endif
