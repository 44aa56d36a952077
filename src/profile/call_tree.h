/*
 * call_tree.h - who calls a function, or what it calls, as a tree for each event with the function at its root.
 *
 * A sample counts once, for the innermost call of the function on its stack. A function that calls itself is one node.
 */
#ifndef FASTREC_PROFILE_CALL_TREE_H
#define FASTREC_PROFILE_CALL_TREE_H

#include "profile/function_names.h"

#define CALL_TREE_DETAILS (DETAIL_SYMBOL | DETAIL_CALLERS | DETAIL_CUTS)

enum direction {
	DIRECTION_CALLERS,
	DIRECTION_CALLEES,
};

struct call_node {
	uint32_t parent, frame; /* for call_tree.c; a root has NO_CALLER and its event */
	uint32_t event, depth;
	struct weight total;
	struct weight self; /* in the root and in callees: the samples whose stack ends here */
	size_t omitted;	    /* in a root: the nodes of its tree that are not listed */
};

struct call_tree {
	enum direction direction;
	const struct function *function;
	struct intern nodes;
	uint32_t *listed; /* by event; each node before its children, and the heaviest of those first */
	size_t count;
};

/* The function must outlive the tree. Returns 0 or -ENOMEM; either way, call_tree_free() must follow. */
int call_tree_build(struct call_tree *out, const struct profile *profile, const struct function *function,
		    enum direction direction);
void call_tree_free(struct call_tree *tree); /* Zeroed memory is fine. */

/* How many events have the function. */
size_t call_tree_roots(const struct call_tree *tree);

/*
 * Once: lists each root, and up to `limit` nodes below it that have at least `least_share` of it. Near ones go before
 * far ones of the same weight. Returns 0 or -ENOMEM.
 */
int call_tree_prune(struct call_tree *tree, const struct profile *profile, size_t limit, double least_share);

static inline const struct call_node *call_tree_listed(const struct call_tree *tree, size_t at)
{
	return (const struct call_node *)tree->nodes.items + tree->listed[at];
}

#endif
