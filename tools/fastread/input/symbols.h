/*
 * symbols.h - makes the resolver that --symfs, --buildid-dir and --kallsyms ask for.
 */
#ifndef FASTREAD_INPUT_SYMBOLS_H
#define FASTREAD_INPUT_SYMBOLS_H

#include "fastread/cli/read_options.h"
#include "fastread/input/failures.h"
#include "symbol/resolver.h"

/* NULL, with a fatal failure, if it cannot. Its warnings go to the failures' printer. */
struct resolver *symbols_open(const struct read_options *options, struct failures *failures);

#endif
