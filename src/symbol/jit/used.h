/*
 * used.h - gathers the items with which a store would repeat a reader's answers. Zeroed memory gathers nothing.
 */
#ifndef FASTREC_SYMBOL_JIT_USED_H
#define FASTREC_SYMBOL_JIT_USED_H

#include "base/container/dictionary.h"
#include "symbol/jit/index.h"
#include "symbol/jit/names.h"

struct used {
	bool is_on, failed;
	struct dictionary items; /* by path; each points to a struct buf */
	struct dictionary lines;
};

void used_free(struct used *used);

/* Replaces what the item has from that offset on. */
void used_write(struct used *used, uint64_t run_id, const char *name, uint64_t offset, const void *bytes, size_t size);

/* The same, unless the item is longer already: it only grows, and another store may have had a later copy. */
void used_extend(struct used *used, uint64_t run_id, const char *name, uint64_t offset, const void *bytes, size_t size);

/* Adds a line to the pid's index, unless it is there. */
void used_add_line(struct used *used, uint64_t run_id, uint32_t pid, struct index_line line);

int used_list(struct used *used, jit_item_visitor *visit, void *context);

#endif
