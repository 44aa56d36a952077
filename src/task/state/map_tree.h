/*
 * map_tree.h - disjoint address ranges in an AVL tree whose versions share their nodes.
 *
 * NULL is the empty tree. A change takes over the caller's reference and returns one to the new version. It copies the
 * O(log n) nodes that it would write to if another version holds them too, and changes the others in place.
 *
 * Threads: the calls that take a const tree may overlap with anything done to other references. All other calls on the
 *          trees of one store are for one thread at a time.
 */
#ifndef FASTREC_TASK_STATE_MAP_TREE_H
#define FASTREC_TASK_STATE_MAP_TREE_H

#include "task/state/map_source.h"

#define MAP_WORTH_RECENT (UINT64_C(1) << 63) /* entries of this worth or more are also counted apart */

struct map_entry {
	uint64_t start, end, file_offset;
	struct map_source *source;
	uint64_t worth; /* higher for a mapping that samples are more likely to need */
};

struct map_tree {
	struct map_tree *children[2]; /* at lower, and at higher addresses */
	struct map_entry entry;

	/* Of this node and all under it. */
	uint64_t newest_ns, least_worth, least_recent_worth, file_bytes;
	uint32_t count, recent_count, height;

	uint32_t references; /* the one field that changes while a node is shared; no lookup reads it */
};

/* Where nodes come from. Zeroed memory is an empty store. */
struct map_store {
	size_t bytes;		 /* of the nodes and sources that are in trees */
	struct map_tree *spares; /* linked by children[0]; some hundreds at most */
	size_t spare_count;
	struct attachment_hooks hooks;
};

void map_store_free(struct map_store *store); /* Frees the spares. */

/*
 * Sets aside the nodes for one cut of any range, two cuts of a single entry, three inserts and two changes of worth, so
 * that none of them can fail. Returns 0 or -ENOMEM.
 */
int map_tree_reserve(struct map_store *store, const struct map_tree *tree);

/* Adds an entry that overlaps none, and takes over its reference to the source. */
struct map_tree *map_tree_insert(struct map_store *store, struct map_tree *tree, const struct map_entry *entry);

/* Drops, whole, each entry that overlaps the range. */
struct map_tree *map_tree_cut(struct map_store *store, struct map_tree *tree, uint64_t start, uint64_t end);

/* An entry starts at that address. */
struct map_tree *map_tree_set_worth(struct map_store *store, struct map_tree *tree, uint64_t start, uint64_t worth);

struct map_tree *map_tree_share(struct map_tree *tree);
void map_tree_release(struct map_store *store, struct map_tree *tree);

static inline size_t map_tree_count(const struct map_tree *tree)
{
	return tree ? tree->count : 0;
}

/* The entry that holds the address, or NULL. */
static inline const struct map_entry *map_tree_find(const struct map_tree *tree, uint64_t address)
{
	while (tree && address - tree->entry.start >= tree->entry.end - tree->entry.start)
		tree = tree->children[address >= tree->entry.end];
	return tree ? &tree->entry : NULL;
}

/* The first entry that ends above the address, or NULL. */
const struct map_entry *map_tree_next(const struct map_tree *tree, uint64_t address);

/* The nearest entry of a file that starts above the address, or else below it. NULL if there is none. */
const struct map_entry *map_tree_nearest_file(const struct map_tree *tree, uint64_t address, bool above);

/* The lowest of the entries with the least worth, of all or of the recent ones. There must be one. */
const struct map_entry *map_tree_least_worth(const struct map_tree *tree, bool of_recent);

/* Whether an entry that was added after time_ns overlaps the range. */
bool map_tree_has_newer(const struct map_tree *tree, uint64_t start, uint64_t end, uint64_t time_ns);

/* The walks go up the addresses. Each stops at the first call that does not return 0, and returns what that did. */

int map_tree_walk(const struct map_tree *tree, int (*visit)(void *context, const struct map_entry *entry),
		  void *context);

/* Visits ranges that add up to what is mapped of files: O(log n) of them for each run of adjacent mappings. */
int map_tree_walk_files(const struct map_tree *tree, int (*visit)(void *context, uint64_t start, uint64_t end),
			void *context);

#endif
