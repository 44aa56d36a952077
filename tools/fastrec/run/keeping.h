/*
 * keeping.h - builds the listener through which a recording's symbols are kept.
 */
#ifndef FASTREC_TOOL_KEEPING_H
#define FASTREC_TOOL_KEEPING_H

#include "fastrec/options/options.h"
#include "symbol/jit/keep/keeper.h"
#include "symbol/store/store.h"

/* Zeroed memory is fine for keeping_close(). */
struct keeping {
	struct store *store; /* NULL if nothing is kept. storing.h starts it */
	struct keeper *keeper;
};

/* Sets options->recorder.symbols. The command has been forked. A failure is a warning. */
void keeping_open(struct keeping *keeping, struct options *options);

/* The recorder is closed. */
void keeping_close(struct keeping *keeping);

#endif
