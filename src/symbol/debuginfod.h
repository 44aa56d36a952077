/*
 * debuginfod.h - fetches binaries and debug files from the servers in $DEBUGINFOD_URLS, through libdwfl.
 *
 * Without that variable it does nothing. libdebuginfod keeps a cache, and takes its time-outs from the environment.
 */
#ifndef FASTREC_SYMBOL_DEBUGINFOD_H
#define FASTREC_SYMBOL_DEBUGINFOD_H

#include "base/error.h"
#include "task/elf_id.h"

enum debuginfod_file {
	DEBUGINFOD_BINARY,
	DEBUGINFOD_DEBUG_FILE,
};

/* Set the notifier, which is warned of the first failure, and zero the rest. */
struct debuginfod {
	struct notifier notifier;
	bool has_warned;
	bool has_timed_out; /* so nothing more is asked for */
};

/* Returns a descriptor, whose contents the caller must confirm, or -ENOENT. A stand-in for an id is never sent. */
int debuginfod_fetch(struct debuginfod *servers, const struct build_id *id, enum debuginfod_file file);

#endif
