/*
 * pool.h - blocks of memory for whichever lanes turn out to need more than their share. None is ever given back.
 *
 * Threads: any number at once.
 * Memory:  all reserved by pool_create(), and touched only by those who take it.
 */
#ifndef FASTREC_SORT_POOL_H
#define FASTREC_SORT_POOL_H

#include <stddef.h>
#include <stdint.h>

struct pool;

/* Returns 0 or -ENOMEM. There is at least one block. */
int pool_create(struct pool **out, size_t block_count, size_t block_bytes);
void pool_destroy(struct pool *pool); /* NULL is fine. */

/* NULL once all are taken. */
uint8_t *pool_take(struct pool *pool);

size_t pool_blocks_left(struct pool *pool);

#endif
