#include "profile/stack_tree.h"

#include <criterion/criterion.h>

#define DEPTH 14

static struct stack_tree tree;

static void free_tree(void)
{
	stack_tree_free(&tree);
}

/* Its frames are the bits of the number. */
static uint32_t add(uint32_t bits)
{
	uint32_t frames[DEPTH];

	for (uint32_t i = 0; i < DEPTH; i++)
		frames[i] = bits >> i & 1;
	return stack_tree_add(&tree, frames, DEPTH);
}

Test(stack_tree, each_stack_is_kept_once_and_gives_back_its_frames, .fini = free_tree)
{
	for (uint32_t round = 0; round < 2; round++) {
		for (uint32_t bits = 0; bits < 1U << DEPTH; bits++) {
			uint32_t found = 0, depth = 0;

			for (uint32_t stack = add(bits); stack != NO_CALLER; stack = tree.items[stack].caller)
				found |= tree.items[stack].frame << depth++;
			cr_assert(found == bits && depth == DEPTH);
		}
		cr_expect_eq(tree.count, (2U << DEPTH) - 2);
	}
}

Test(stack_tree, a_stack_may_be_deeper_than_the_table_is_large, .fini = free_tree)
{
	static const uint32_t frames[20000];

	cr_expect_eq(stack_tree_add(&tree, frames, ARRAY_SIZE(frames)), ARRAY_SIZE(frames) - 1);
	cr_expect_eq(stack_tree_add(&tree, frames, 3), 2);
	cr_expect_eq(stack_tree_add(&tree, frames, 0), NO_CALLER);
}
