/*
 * Every change is built on join(), which alone keeps the balance. A function that returns a tree takes over the
 * references to the trees that it is given.
 */
#include "task/state/map_tree.h"

#include <assert.h>
#include <errno.h>

/*
 * For each level of the tree, a cut copies at most 12 nodes: 4 on the way to each end of its range, as the heights that
 * its joins descend add up to twice the tree's, and 4 to close the gap. That of a single entry copies 4, and an insert
 * or a change of worth 1.
 */
#define SPARES_PER_LEVEL 26
#define INSERTS_PER_RESERVE 3

enum {
	LOW,
	HIGH
};

/* NOLINTBEGIN(misc-no-recursion): no deeper than the tree is high, which is below 1.45 log2(count + 2) */

static uint32_t height_of(const struct map_tree *tree)
{
	return tree ? tree->height : 0;
}

static struct map_tree *pop_spare(struct map_store *store)
{
	struct map_tree *node = store->spares;

	assert(node);
	store->spares = node->children[LOW];
	store->spare_count--;
	return node;
}

void map_store_free(struct map_store *store)
{
	while (store->spares)
		free(pop_spare(store));
}

int map_tree_reserve(struct map_store *store, const struct map_tree *tree)
{
	const size_t copies = min_u64(map_tree_count(tree), SPARES_PER_LEVEL * ((size_t)height_of(tree) + 2));

	while (store->spare_count < copies + INSERTS_PER_RESERVE) {
		struct map_tree *node = malloc(sizeof(*node));

		if (!node)
			return -ENOMEM;
		node->children[LOW] = store->spares;
		store->spares = node;
		store->spare_count++;
	}
	return 0;
}

static struct map_tree *make_node(struct map_store *store, const struct map_tree *contents)
{
	struct map_tree *node = pop_spare(store);

	*node = *contents;
	node->references = 1;
	store->bytes += sizeof(*node);
	return node;
}

struct map_tree *map_tree_share(struct map_tree *tree)
{
	if (tree)
		tree->references++;
	return tree;
}

/* Frees a node that is not shared, and whose children the caller has taken over. */
static void free_node(struct map_store *store, struct map_tree *node)
{
	store->bytes -= sizeof(*node) + map_source_release(node->entry.source, &store->hooks);
	free(node);
}

void map_tree_release(struct map_store *store, struct map_tree *tree)
{
	if (!tree || --tree->references)
		return;
	map_tree_release(store, tree->children[LOW]);
	map_tree_release(store, tree->children[HIGH]);
	free_node(store, tree);
}

/* The same tree with a root that may be written to. A copy makes the children shared, so this must go top down. */
static struct map_tree *own(struct map_store *store, struct map_tree *tree)
{
	if (tree->references == 1)
		return tree;
	tree->references--;
	tree->entry.source->references++;
	map_tree_share(tree->children[LOW]);
	map_tree_share(tree->children[HIGH]);
	return make_node(store, tree);
}

static struct map_tree *summarize(struct map_tree *node)
{
	const struct map_source *source = node->entry.source;

	node->newest_ns = source->added_ns;
	node->least_worth = node->entry.worth;
	node->recent_count = node->entry.worth >= MAP_WORTH_RECENT;
	node->least_recent_worth = node->recent_count ? node->entry.worth : UINT64_MAX;
	node->file_bytes = source->is_file ? node->entry.end - node->entry.start : 0;
	node->count = node->height = 1;
	for (size_t side = LOW; side <= HIGH; side++) {
		const struct map_tree *child = node->children[side];

		if (!child)
			continue;
		node->newest_ns = max_u64(node->newest_ns, child->newest_ns);
		node->least_worth = min_u64(node->least_worth, child->least_worth);
		node->least_recent_worth = min_u64(node->least_recent_worth, child->least_recent_worth);
		node->recent_count += child->recent_count;
		node->file_bytes += child->file_bytes;
		node->count += child->count;
		node->height = (uint32_t)max_u64(node->height, child->height + 1);
	}
	return node;
}

/* Lifts the child on that side above an owned node. */
static struct map_tree *rotate(struct map_store *store, struct map_tree *node, bool side)
{
	struct map_tree *child = own(store, node->children[side]);

	node->children[side] = child->children[!side];
	child->children[!side] = summarize(node);
	return summarize(child);
}

/* Makes one balanced tree of an owned node and its children, which are balanced but may be of any heights. */
static struct map_tree *join(struct map_store *store, struct map_tree *node)
{
	const bool tall = height_of(node->children[HIGH]) > height_of(node->children[LOW]);

	if (height_of(node->children[tall]) <= height_of(node->children[!tall]) + 1)
		return summarize(node);

	struct map_tree *top = own(store, node->children[tall]);
	node->children[tall] = top->children[!tall];

	struct map_tree *joined = top->children[!tall] = join(store, node);
	if (joined->height <= height_of(top->children[tall]) + 1)
		return summarize(top);
	if (height_of(joined->children[tall]) > height_of(joined->children[!tall]))
		top->children[!tall] = rotate(store, joined, tall);
	return rotate(store, top, !tall);
}

struct map_tree *map_tree_insert(struct map_store *store, struct map_tree *tree, const struct map_entry *entry)
{
	if (!tree)
		return summarize(make_node(store, &(struct map_tree){ .entry = *entry }));

	struct map_tree *node = own(store, tree);
	const bool side = entry->start > node->entry.start;
	node->children[side] = map_tree_insert(store, node->children[side], entry);
	return join(store, node);
}

struct map_tree *map_tree_set_worth(struct map_store *store, struct map_tree *tree, uint64_t start, uint64_t worth)
{
	struct map_tree *node = own(store, tree);
	const bool side = start > node->entry.start;

	if (start == node->entry.start)
		node->entry.worth = worth;
	else
		node->children[side] = map_tree_set_worth(store, node->children[side], start, worth);
	return summarize(node);
}

/* Keeps the entries that lie wholly on that side of the boundary. */
static struct map_tree *keep_side(struct map_store *store, struct map_tree *tree, bool side, uint64_t boundary)
{
	if (!tree)
		return NULL;
	if (side == HIGH ? tree->entry.start < boundary : tree->entry.end > boundary) {
		struct map_tree *rest = map_tree_share(tree->children[side]);

		map_tree_release(store, tree);
		/* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): it does not follow reference counts */
		return keep_side(store, rest, side, boundary);
	}

	struct map_tree *node = own(store, tree);
	node->children[!side] = keep_side(store, node->children[!side], side, boundary);
	return join(store, node);
}

/* Returns the rest of the tree. The caller owns *lowest, but not its children. */
static struct map_tree *take_lowest(struct map_store *store, struct map_tree *tree, struct map_tree **lowest)
{
	struct map_tree *node = own(store, tree);

	if (!node->children[LOW]) {
		*lowest = node;
		return node->children[HIGH];
	}
	node->children[LOW] = take_lowest(store, node->children[LOW], lowest);
	return join(store, node);
}

static struct map_tree *concatenate(struct map_store *store, struct map_tree *low, struct map_tree *high)
{
	struct map_tree *middle;

	if (!low || !high)
		return low ? low : high;
	high = take_lowest(store, high, &middle);
	middle->children[LOW] = low;
	middle->children[HIGH] = high;
	return join(store, middle);
}

struct map_tree *map_tree_cut(struct map_store *store, struct map_tree *tree, uint64_t start, uint64_t end)
{
	if (!tree)
		return NULL;

	struct map_tree *node = own(store, tree);
	if (node->entry.end <= start || node->entry.start >= end) {
		const bool side = node->entry.end <= start;

		node->children[side] = map_tree_cut(store, node->children[side], start, end);
		return join(store, node);
	}

	struct map_tree *low = node->children[LOW], *high = node->children[HIGH];
	if (start < node->entry.start)
		low = keep_side(store, low, LOW, start);
	if (end > node->entry.end)
		high = keep_side(store, high, HIGH, end);
	free_node(store, node);
	return concatenate(store, low, high);
}

const struct map_entry *map_tree_next(const struct map_tree *tree, uint64_t address)
{
	const struct map_entry *next = NULL;

	for (; tree; tree = tree->children[tree->entry.end <= address])
		if (tree->entry.end > address)
			next = &tree->entry;
	return next;
}

const struct map_entry *map_tree_nearest_file(const struct map_tree *tree, uint64_t address, bool above)
{
	if (!tree || !tree->file_bytes)
		return NULL;
	if (above ? tree->entry.start > address : tree->entry.start < address) {
		const struct map_entry *nearer = map_tree_nearest_file(tree->children[!above], address, above);

		if (nearer || tree->entry.source->is_file)
			return nearer ? nearer : &tree->entry;
	}
	return map_tree_nearest_file(tree->children[above], address, above);
}

const struct map_entry *map_tree_least_worth(const struct map_tree *tree, bool of_recent)
{
	const uint64_t least = of_recent ? tree->least_recent_worth : tree->least_worth;
	const struct map_tree *low = tree->children[LOW];

	if (low && (of_recent ? low->least_recent_worth : low->least_worth) == least)
		return map_tree_least_worth(low, of_recent);
	if (tree->entry.worth == least)
		return &tree->entry;
	return map_tree_least_worth(tree->children[HIGH], of_recent);
}

/* Off the paths to the range's two ends, a subtree is entered only if it holds an answer. */
bool map_tree_has_newer(const struct map_tree *tree, uint64_t start, uint64_t end, uint64_t time_ns)
{
	if (!tree || tree->newest_ns <= time_ns)
		return false;

	const struct map_entry *entry = &tree->entry;
	return (entry->start < end && entry->end > start && entry->source->added_ns > time_ns) ||
	       (start < entry->start && map_tree_has_newer(tree->children[LOW], start, end, time_ns)) ||
	       (end > entry->end && map_tree_has_newer(tree->children[HIGH], start, end, time_ns));
}

int map_tree_walk(const struct map_tree *tree, int (*visit)(void *context, const struct map_entry *entry),
		  void *context)
{
	if (!tree)
		return 0;

	int rc = map_tree_walk(tree->children[LOW], visit, context);
	if (rc == 0)
		rc = visit(context, &tree->entry);
	return rc ? rc : map_tree_walk(tree->children[HIGH], visit, context);
}

/* The tree lies between start and end. */
static int walk_files(const struct map_tree *tree, uint64_t start, uint64_t end,
		      int (*visit)(void *context, uint64_t start, uint64_t end), void *context)
{
	if (!tree || !tree->file_bytes)
		return 0;
	if (tree->file_bytes == end - start)
		return visit(context, start, end);

	int rc = walk_files(tree->children[LOW], start, tree->entry.start, visit, context);
	if (rc == 0 && tree->entry.source->is_file)
		rc = visit(context, tree->entry.start, tree->entry.end);
	return rc ? rc : walk_files(tree->children[HIGH], tree->entry.end, end, visit, context);
}

int map_tree_walk_files(const struct map_tree *tree, int (*visit)(void *context, uint64_t start, uint64_t end),
			void *context)
{
	return walk_files(tree, 0, UINT64_MAX, visit, context);
}

/* NOLINTEND(misc-no-recursion) */
