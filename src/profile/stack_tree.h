/*
 * stack_tree.h - numbers stacks from 0, each as a frame on top of its caller's stack. Zeroed memory is an empty tree.
 *
 * A stack's place in the hash table follows from its frames alone, not from its caller's number. So the lookups for all
 * of a sample's frames do not wait for one another, which matters once the tree has outgrown the CPU's caches.
 */
#ifndef FASTREC_PROFILE_STACK_TREE_H
#define FASTREC_PROFILE_STACK_TREE_H

#include "base/util.h"

#include <stdbool.h>

#define NO_CALLER UINT32_MAX

struct profile_stack {
	uint32_t caller; /* the stack without its innermost frame, which has a lower number; or NO_CALLER */
	uint32_t frame;
};

struct stack_tree {
	struct profile_stack *items; /* they move when one is added */
	uint32_t count;
	uint32_t mask;	 /* the number of slots, less one */
	uint32_t *slots; /* within the mask, a stack's number plus one, and above it the same bits of its hash; or 0 */
	uint64_t seed;	 /* as in intern.h */
	bool failed;	 /* memory ran out, which sticks */
};

void stack_tree_free(struct stack_tree *tree);

/* The number of the stack that has `frames`, from the innermost. It may be new. NO_CALLER if out of memory. */
uint32_t stack_tree_add(struct stack_tree *tree, const uint32_t *frames, size_t count);

#endif
