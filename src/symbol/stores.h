/*
 * stores.h - the folders that keep binaries by id, in the layout of perf's build-id cache.
 */
#ifndef FASTREC_SYMBOL_STORES_H
#define FASTREC_SYMBOL_STORES_H

#include "base/container/dictionary.h"
#include "io/read/pack.h"
#include "task/store_layout.h"

/* Zeroed memory is an empty list. */
struct stores {
	struct dictionary known;
	struct buf folders; /* the keys of `known`, as const char *, in the order of searching */
};

void stores_free(struct stores *stores);

/* The folder need not exist. Returns 1, 0 if it is in the list already, or -ENOMEM. */
int stores_add(struct stores *stores, const char *folder);

/* One item, such as STORE_ELF, of one binary. Set the first three fields, and zero the rest. */
struct store_walk {
	const struct pack *pack; /* to look only there; or NULL */
	const struct build_id *id;
	const char *item;
	size_t next;
};

/* Sets *fd to the next store's copy, or to a negative errno. Returns false past the last store. `path` is scratch. */
bool stores_open_next(const struct stores *stores, struct store_walk *walk, struct buf *path, int *fd);

/* Appends the path within a store of the folder that fastrec makes for a binary. */
void store_append_folder(const struct build_id *id, bool is_kernel, struct buf *out);

/* NULL if the pack does not have the item. Links are not followed. `path` is scratch. */
struct pack_member *store_find_packed(const struct pack *pack, const struct build_id *id, const char *item,
				      struct buf *path);

#endif
