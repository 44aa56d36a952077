/*
 * items.h - decides what a sampled binary's entry lacks, finds room for it and writes it; likewise for JIT items.
 *
 * Threads: one. Each function returns 0 or a negative errno, of which these have a meaning of their own:
 *   -ENOBUFS  there is no room under the cap      -ESTALE   the binary has been overwritten
 *   -E2BIG    it is above ITEM_MAX_BYTES          -ENODATA  there is nothing to copy it from
 *   -EINPROGRESS  its file system hangs; see source_io.h
 */
#ifndef FASTREC_SYMBOL_STORE_ITEMS_H
#define FASTREC_SYMBOL_STORE_ITEMS_H

#include "symbol/live/listener.h"
#include "symbol/store/needs.h"
#include "symbol/store/source_io.h"

#define ITEM_MAX_BYTES (4 * GIB)

/* The owner fills in the first group of fields, and zeroes the rest. */
struct items {
	struct cache cache;
	bool is_bounded; /* and `needs` is in use */
	struct needs needs;
	uint64_t share_bytes; /* the most that the needs may count; 0 for no limit */
	bool (*make_room)(void *context, uint64_t bytes);
	void *context;
	struct source_io io;

	uint64_t reserved_bytes; /* room has been made for them, and the needs do not count them yet */
	uint64_t kallsyms_bytes; /* the room that the kernel's took when it was last read */
	bool kallsyms_is_hidden;
};

int items_keep_binary(struct items *items, const struct sampled_binary *binary, uint32_t sequence);

/* Appends all of the bytes or none, and sets *offset to where they begin. File number `sequence` needs the item. */
int items_append_jit(struct items *items, uint64_t run_id, const char *name, const void *bytes, size_t size,
		     uint32_t sequence, uint64_t *offset);

/* -ENOENT if there is no such item. */
int items_need_jit(struct items *items, uint64_t run_id, const char *name, uint32_t sequence);

#endif
