#include "sort/pool.h"

#include "base/arena.h"
#include "base/util.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdlib.h>

struct pool {
	uint8_t *memory;
	size_t block_count, block_bytes;
	_Atomic size_t asked; /* relaxed, with itself as the partner: it only gives each block one owner */
};

int pool_create(struct pool **out, size_t block_count, size_t block_bytes)
{
	struct pool *pool = malloc(sizeof(*pool));

	if (!pool)
		return -ENOMEM;
	*pool = (struct pool){ arena_reserve(block_count * block_bytes), block_count, block_bytes, 0 };
	if (!pool->memory) {
		free(pool);
		return -ENOMEM;
	}
	*out = pool;
	return 0;
}

void pool_destroy(struct pool *pool)
{
	if (pool)
		arena_release(pool->memory, pool->block_count * pool->block_bytes);
	free(pool);
}

size_t pool_blocks_left(struct pool *pool)
{
	return sub_or_zero(pool->block_count, atomic_load_explicit(&pool->asked, memory_order_relaxed));
}

uint8_t *pool_take(struct pool *pool)
{
	/* Full lanes keep asking, and must not fight over the counter. */
	if (!pool_blocks_left(pool))
		return NULL;

	const size_t block = atomic_fetch_add_explicit(&pool->asked, 1, memory_order_relaxed);
	return block < pool->block_count ? pool->memory + block * pool->block_bytes : NULL;
}
