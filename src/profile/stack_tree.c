#include "profile/stack_tree.h"

#include "base/container/intern.h"

#include <stdlib.h>

#define FIRST_SLOTS 256
#define BATCH 64      /* frames that are looked up at once */
#define LOOK_AHEAD 16 /* stacks, while the table is filled anew */

void stack_tree_free(struct stack_tree *tree)
{
	free(tree->items);
	free(tree->slots);
	*tree = (struct stack_tree){ 0 };
}

/* A path sums up a stack's frames. That of no frames is the seed. */
static ALWAYS_INLINE uint64_t longer_path(uint64_t path, uint32_t frame)
{
	return ((path << 32 | path >> 32) ^ frame) * GOLDEN_RATIO;
}

static ALWAYS_INLINE uint32_t hash_of(uint64_t path)
{
	return (uint32_t)(path >> 32);
}

static void place(struct stack_tree *tree, uint32_t number, uint32_t hash)
{
	uint32_t at = hash;

	while (tree->slots[at & tree->mask])
		at++;
	tree->slots[at & tree->mask] = (hash & ~tree->mask) | (number + 1);
}

/* `paths` has room for that of each stack. */
static void place_all(struct stack_tree *tree, uint64_t *paths)
{
	for (uint32_t i = 0; i < tree->count; i++) {
		const struct profile_stack *stack = &tree->items[i];

		paths[i] = longer_path(stack->caller == NO_CALLER ? tree->seed : paths[stack->caller], stack->frame);
	}
	for (uint32_t i = 0; i < tree->count; i++) {
		if (i + LOOK_AHEAD < tree->count)
			__builtin_prefetch(&tree->slots[hash_of(paths[i + LOOK_AHEAD]) & tree->mask]);
		place(tree, i, hash_of(paths[i]));
	}
}

/* There is room for a stack for every second slot. Returns false if out of memory. */
static NEVER_INLINE bool grow(struct stack_tree *tree)
{
	const uint64_t slot_count = tree->slots ? 2 * ((uint64_t)tree->mask + 1) : FIRST_SLOTS;
	struct profile_stack *items =
		slot_count > UINT32_MAX ? NULL : reallocarray(tree->items, slot_count / 2, sizeof(*items));
	uint32_t *slots = items ? intern_new_slots(slot_count) : NULL;
	void *old_slots = tree->slots;

	tree->items = items ? items : tree->items;
	if (!slots)
		return false;
	tree->slots = slots;
	tree->mask = (uint32_t)(slot_count - 1);
	tree->seed = intern_seed();
	if (old_slots)
		place_all(tree, old_slots);
	free(old_slots);
	return true;
}

static ALWAYS_INLINE uint32_t find_or_add(struct stack_tree *tree, struct profile_stack wanted, uint32_t hash)
{
	const uint32_t mask = tree->mask;

	for (uint32_t at = hash, slot; (slot = tree->slots[at & mask]); at++) {
		const uint32_t number = (slot & mask) - 1;

		if (LIKELY((slot ^ hash) <= mask && tree->items[number].caller == wanted.caller &&
			   tree->items[number].frame == wanted.frame))
			return number;
	}
	tree->items[tree->count] = wanted;
	place(tree, tree->count, hash);
	return tree->count++;
}

uint32_t stack_tree_add(struct stack_tree *tree, const uint32_t *frames, size_t count)
{
	while (UNLIKELY(!tree->slots || tree->count + count > tree->mask / 2)) {
		tree->failed = tree->failed || !grow(tree);
		if (tree->failed)
			return NO_CALLER;
	}

	uint32_t caller = NO_CALLER, hashes[BATCH];
	uint64_t path = tree->seed;

	while (count) {
		const size_t batch = min_u64(count, BATCH);

		for (size_t i = 0; i < batch; i++) {
			path = longer_path(path, frames[count - 1 - i]);
			hashes[i] = hash_of(path);
			__builtin_prefetch(&tree->slots[hashes[i] & tree->mask]);
		}
		/* A slot holds a number plus one, so this is mostly within the line that is wanted. */
		for (size_t i = 0; i < batch; i++)
			__builtin_prefetch(&tree->items[tree->slots[hashes[i] & tree->mask] & tree->mask]);
		for (size_t i = 0; i < batch; i++)
			caller = find_or_add(tree, (struct profile_stack){ caller, frames[--count] }, hashes[i]);
	}
	return caller;
}
