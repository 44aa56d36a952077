#include "profile/call_tree.h"

#include <errno.h>
#include <stdlib.h>

#define NODE_KEY_SIZE offsetof(struct call_node, event)

struct ordering {
	const struct call_tree *tree;
	const struct profile *profile;
};

static struct call_node *node_at(const struct call_tree *tree, uint32_t number)
{
	return (struct call_node *)tree->nodes.items + number;
}

/* Counts the cell for a child, and returns that. */
static uint32_t descend(struct call_tree *tree, uint32_t parent, uint32_t frame, const struct profile_cell *cell)
{
	const bool is_root = parent == NO_CALLER;

	if (tree->nodes.failed)
		return parent;
	if (!is_root &&
	    (node_at(tree, parent)->depth ? node_at(tree, parent)->frame == frame : tree->function->has_frame[frame]))
		return parent;

	const uint32_t key[] = { parent, frame };
	const uint32_t number = intern_add(&tree->nodes, key, NODE_KEY_SIZE, sizeof(struct call_node));
	if (number == INTERN_FAILED)
		return parent;

	struct call_node *node = node_at(tree, number);
	node->event = is_root ? frame : node_at(tree, parent)->event;
	node->depth = is_root ? 0 : node_at(tree, parent)->depth + 1;
	weight_add(&node->total, cell);
	return number;
}

/* `call` is the part of the cell's stack that ends in the function. `path` has room for any stack's frames. */
static void add_cell(struct call_tree *tree, const struct profile *profile, const struct profile_cell *cell,
		     uint32_t call, uint32_t *path)
{
	const uint32_t root = descend(tree, NO_CALLER, profile_thread(profile, cell->thread)->event, cell);
	uint32_t node = root;
	size_t depth = 0;

	if (tree->direction == DIRECTION_CALLERS) {
		for (uint32_t stack = call; stack != NO_CALLER; stack = profile_stack(profile, stack)->caller)
			node = descend(tree, node, profile_stack(profile, stack)->frame, cell);
		if (call == cell->stack && !tree->nodes.failed)
			weight_add(&node_at(tree, root)->self, cell);
		return;
	}
	for (uint32_t stack = cell->stack; stack != call; stack = profile_stack(profile, stack)->caller)
		path[depth++] = profile_stack(profile, stack)->frame;
	while (depth)
		node = descend(tree, node, path[--depth], cell);
	if (!tree->nodes.failed)
		weight_add(&node_at(tree, node)->self, cell);
}

int call_tree_build(struct call_tree *out, const struct profile *profile, const struct function *function,
		    enum direction direction)
{
	uint32_t *calls = calloc(2 * (size_t)profile->stacks.count + 1, sizeof(*calls));

	*out = (struct call_tree){ .direction = direction, .function = function };
	if (!calls)
		return -ENOMEM;
	for (uint32_t i = 0; i < profile->stacks.count; i++) {
		const struct profile_stack *stack = profile_stack(profile, i);

		calls[i] = function->has_frame[stack->frame] ? i
			   : stack->caller == NO_CALLER	     ? NO_CALLER
							     : calls[stack->caller];
	}
	for (uint32_t i = 0; i < profile->cells.count; i++) {
		const struct profile_cell *cell = profile_cell(profile, i);

		if (calls[cell->stack] != NO_CALLER)
			add_cell(out, profile, cell, calls[cell->stack], calls + profile->stacks.count);
	}
	free(calls);
	return out->nodes.failed ? -ENOMEM : 0;
}

void call_tree_free(struct call_tree *tree)
{
	intern_free(&tree->nodes);
	free(tree->listed);
}

size_t call_tree_roots(const struct call_tree *tree)
{
	size_t roots = 0;

	for (uint32_t i = 0; i < tree->nodes.count; i++)
		roots += !node_at(tree, i)->depth;
	return roots;
}

static double share_of(const struct profile *profile, const struct call_node *node)
{
	return weight_share(node->total, &profile->events[node->event]);
}

static int compare_values(double a, double b)
{
	return (a > b) - (a < b);
}

/* A node always comes after its parent. */
static int by_event_and_worth(const void *left, const void *right, void *context)
{
	const struct ordering *ordering = context;
	const uint32_t i = *(const uint32_t *)left, j = *(const uint32_t *)right;
	const struct call_node *a = node_at(ordering->tree, i), *b = node_at(ordering->tree, j);
	int order = compare_values(a->event, b->event);

	order = order ? order
		      : compare_values(share_of(ordering->profile, b) / (b->depth + 1),
				       share_of(ordering->profile, a) / (a->depth + 1));
	return order ? order : compare_values(i, j);
}

/* The roots come last, by event. */
static int by_parent_and_weight(const void *left, const void *right, void *context)
{
	const struct ordering *ordering = context;
	const struct call_node *a = node_at(ordering->tree, *(const uint32_t *)left),
			       *b = node_at(ordering->tree, *(const uint32_t *)right);
	int order = compare_values(a->parent, b->parent);

	order = order ? order : compare_values(a->event, b->event);
	order = order ? order : compare_values(share_of(ordering->profile, b), share_of(ordering->profile, a));
	return order ? order : compare_values(a->frame, b->frame);
}

/* Leaves the nodes that are to be listed at the start of `order`, and returns their number. */
static size_t choose(const struct ordering *ordering, uint32_t *order, size_t limit, double least_share)
{
	const struct call_tree *tree = ordering->tree;
	struct call_node *root = NULL;
	size_t count = 0, below_root = 0;

	for (uint32_t i = 0; i < tree->nodes.count; i++)
		order[i] = i;
	qsort_r(order, tree->nodes.count, sizeof(*order), by_event_and_worth, (void *)ordering);
	for (uint32_t i = 0; i < tree->nodes.count; i++) {
		struct call_node *node = node_at(tree, order[i]);

		if (!root || !node->depth) {
			root = node;
			below_root = 0;
		} else if (below_root < limit &&
			   share_of(ordering->profile, node) >= least_share * share_of(ordering->profile, root)) {
			below_root++;
		} else {
			root->omitted++;
			continue;
		}
		order[count++] = order[i];
	}
	return count;
}

/* A parent has a lower number than its children, so it gets its place first. `sizes` starts as zeros. */
static void list_nodes(struct call_tree *tree, const uint32_t *order, uint32_t *sizes, uint32_t *next_places)
{
	size_t first_root = tree->count;
	uint32_t next_root_place = 0;

	while (first_root && !node_at(tree, order[first_root - 1])->depth)
		first_root--;
	for (size_t i = first_root; i--;)
		sizes[node_at(tree, order[i])->parent] += sizes[order[i]] + 1;
	for (size_t i = 0; i < tree->count; i++) {
		const uint32_t number = order[(first_root + i) % tree->count];
		const struct call_node *node = node_at(tree, number);
		uint32_t *place = node->depth ? &next_places[node->parent] : &next_root_place;

		tree->listed[*place] = number;
		next_places[number] = *place + 1;
		*place += sizes[number] + 1;
	}
}

int call_tree_prune(struct call_tree *tree, const struct profile *profile, size_t limit, double least_share)
{
	const size_t room = (size_t)tree->nodes.count + 1;
	struct ordering ordering = { tree, profile };
	uint32_t *order = calloc(3 * room, sizeof(*order));

	tree->listed = calloc(room, sizeof(*tree->listed));
	if (!order || !tree->listed) {
		free(order);
		return -ENOMEM;
	}
	tree->count = choose(&ordering, order, limit, least_share);
	qsort_r(order, tree->count, sizeof(*order), by_parent_and_weight, &ordering);
	list_nodes(tree, order, order + room, order + 2 * room);
	free(order);
	return 0;
}
