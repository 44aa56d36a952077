/*
 * overwrite.h - keeps every command from writing over an input, a recording or a pack, as `-o perf.data.2*` would.
 */
#ifndef FASTREAD_FILES_OVERWRITE_H
#define FASTREAD_FILES_OVERWRITE_H

#include "fastread/cli/read_options.h"

/* Returns 0 if the output's name is free or its file may be replaced; else a negative errno. */
int overwrite_check(const struct read_options *options, struct error *err);

#endif
