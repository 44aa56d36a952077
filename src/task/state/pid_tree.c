#include "task/state/pid_tree.h"

#include <errno.h>

#define DIGIT_BITS 4U
#define LEVELS 6U /* for the kernel's 22 bits */
#define WIDTH (1U << DIGIT_BITS)

struct pid_tree {
	union {
		struct pid_tree *child;
		struct map_set *maps; /* at level 0 */
	} slots[WIDTH];
	uint32_t references;
};

/* NOLINTBEGIN(misc-no-recursion): no deeper than LEVELS */

static size_t digit_of(uint32_t pid, uint32_t level)
{
	return pid >> (level * DIGIT_BITS) & (WIDTH - 1);
}

struct pid_tree *pid_tree_share(struct pid_tree *tree)
{
	if (tree)
		tree->references++;
	return tree;
}

static void release(struct map_pool *pool, struct pid_tree *node, uint32_t level)
{
	if (!node || --node->references)
		return;
	for (size_t i = 0; i < WIDTH; i++) {
		if (level)
			release(pool, node->slots[i].child, level - 1);
		else
			map_set_release(pool, &node->slots[i].maps);
	}
	free(node);
}

void pid_tree_release(struct map_pool *pool, struct pid_tree **tree)
{
	release(pool, *tree, LEVELS - 1);
	*tree = NULL;
}

/* Makes *place a node that may be written to. */
static int own(struct pid_tree **place, uint32_t level)
{
	struct pid_tree *shared = *place;

	if (shared && shared->references == 1)
		return 0;

	struct pid_tree *node = calloc(1, sizeof(*node));
	if (!node)
		return -ENOMEM;
	for (size_t i = 0; shared && i < WIDTH; i++) {
		if (level)
			node->slots[i].child = pid_tree_share(shared->slots[i].child);
		else
			node->slots[i].maps = map_set_share(shared->slots[i].maps);
	}
	if (shared)
		shared->references--;
	node->references = 1;
	*place = node;
	return 0;
}

static int set(struct map_pool *pool, struct pid_tree **place, uint32_t level, uint32_t pid, struct map_set *maps)
{
	static const struct pid_tree empty;
	int rc = own(place, level);

	if (rc < 0)
		return rc;

	struct pid_tree *node = *place;
	if (level) {
		rc = set(pool, &node->slots[digit_of(pid, level)].child, level - 1, pid, maps);
	} else {
		map_set_release(pool, &node->slots[digit_of(pid, 0)].maps);
		node->slots[digit_of(pid, 0)].maps = map_set_share(maps);
	}
	if (memcmp(node->slots, empty.slots, sizeof(empty.slots)) == 0) {
		free(node);
		*place = NULL;
	}
	return rc;
}

/* NOLINTEND(misc-no-recursion) */

int pid_tree_set(struct map_pool *pool, struct pid_tree **tree, uint32_t pid, struct map_set *maps)
{
	if (pid >> (LEVELS * DIGIT_BITS) || pid_tree_find(*tree, pid) == maps)
		return 0;
	return set(pool, tree, LEVELS - 1, pid, maps);
}

const struct map_set *pid_tree_find(const struct pid_tree *tree, uint32_t pid)
{
	for (uint32_t level = LEVELS - 1; tree && level; level--)
		tree = tree->slots[digit_of(pid, level)].child;
	return tree && !(pid >> (LEVELS * DIGIT_BITS)) ? tree->slots[digit_of(pid, 0)].maps : NULL;
}
