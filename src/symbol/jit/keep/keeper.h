/*
 * keeper.h - keeps the perf map and the jitdump of each recorded process in the store, as they were for each file.
 *
 * It stands in front of the store's listener, and holds a file's end back until it has stored what that file needs. It
 * starts its threads at the first process with JIT code, and they sleep while there is none. Nothing that goes wrong is
 * more than a warning.
 *
 * Threads: one owner, and the listener's callers.
 */
#ifndef FASTREC_SYMBOL_JIT_KEEP_KEEPER_H
#define FASTREC_SYMBOL_JIT_KEEP_KEEPER_H

#include "symbol/jit/keep/outbox.h"
#include "symbol/live/listener.h"

struct keeper_config {
	struct symbol_listener next; /* gets every call but on_task, one at a time */
	struct item_store store;
	struct notifier notifier;
};

struct keeper;

/* Returns 0 or -ENOMEM. */
int keeper_create(struct keeper **out, const struct keeper_config *config);

/*
 * NULL is fine. The listener is called no more, and the store's calls no longer block.
 * It drops the work that is left.
 */
void keeper_destroy(struct keeper *keeper);

struct symbol_listener keeper_listener(struct keeper *keeper);

#endif
