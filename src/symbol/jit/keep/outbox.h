/*
 * outbox.h - makes the keeper's calls to the store, in order and on a thread of its own, since they block.
 *
 * Once an append for some owner has failed, that owner's later ones are dropped, so that no item has a gap.
 * Threads: one caller.
 */
#ifndef FASTREC_SYMBOL_JIT_KEEP_OUTBOX_H
#define FASTREC_SYMBOL_JIT_KEEP_OUTBOX_H

#include "base/container/buf.h"
#include "base/error.h"

/* As store_append() and store_need(). */
struct item_store {
	int (*append)(void *context, const char *name, const void *bytes, size_t size, uint64_t *offset);
	int (*need)(void *context, const char *name, uint32_t sequence);
	void *context;
};

struct outbox_config {
	struct item_store store;
	void (*end_file)(void *context, uint32_t sequence);
	void *context;
};

struct outbox;

int outbox_create(struct outbox **out, const struct outbox_config *config, struct error *err);

/* NULL is fine. It drops what is queued, and waits for the call that is under way. */
void outbox_destroy(struct outbox *outbox);

/* Whether so much is queued that no more should be read. */
bool outbox_is_full(struct outbox *outbox);

/*
 * Takes the text, and leaves it empty.
 * Unless the item `is_new`, the append fails if the store has deleted what came before.
 */
void outbox_append(struct outbox *outbox, uint64_t owner, const char *name, bool is_new, struct buf *text);

/* Takes a text that tells of a gap. It is appended only if the owner has failed, and once for each topic below 64. */
void outbox_tell_gap(struct outbox *outbox, uint64_t owner, uint32_t topic, const char *name, struct buf *text);

void outbox_need(struct outbox *outbox, const char *name, uint32_t sequence);
void outbox_end_file(struct outbox *outbox, uint32_t sequence);

bool outbox_has_failed(struct outbox *outbox, uint64_t owner);
void outbox_forget(struct outbox *outbox, uint64_t owner); /* after its last append */

#endif
