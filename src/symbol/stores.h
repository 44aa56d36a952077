/*
 * stores.h - the folders that keep binaries by id, in the layout of perf's build-id cache.
 */
#ifndef FASTREC_SYMBOL_STORES_H
#define FASTREC_SYMBOL_STORES_H

#include "base/container/dictionary.h"
#include "task/store_layout.h"

/* Zeroed memory is an empty list. */
struct stores {
	struct dictionary known;
	struct buf folders; /* the keys of `known`, as const char *, in the order of searching */
};

void stores_free(struct stores *stores);

/* The folder need not exist. Returns 1, 0 if it is in the list already, or -ENOMEM. */
int stores_add(struct stores *stores, const char *folder);

/* Replaces *out with the path of a binary's `file`, such as STORE_ELF, in one store. Returns false past the last store.
 */
bool stores_path(const struct stores *stores, size_t index, const struct build_id *id, const char *file,
		 struct buf *out);

/* Appends ".build-id/ab/cdef...". */
void store_append_name(const struct build_id *id, struct buf *out);

#endif
