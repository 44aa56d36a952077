/*
 * arena.h - large runs of memory that cost nothing until they are touched.
 */
#ifndef FASTREC_BASE_CONTAINER_ARENA_H
#define FASTREC_BASE_CONTAINER_ARENA_H

#include "base/util.h"

/*
 * Returns zeroed memory, or NULL. Its pages are small whatever the system's default, so that a little use costs little,
 * and no fault waits for the kernel to compact memory.
 */
void *arena_reserve(size_t size);

/* For a part that is about to be filled: one call is cheaper than a fault for each page. Idle before Linux 5.14. */
void arena_touch(uint8_t *start, size_t size);

/* Gives the whole pages of a part back to the system. They read as zeros afterwards. */
void arena_discard(void *start, size_t size);

void arena_release(void *arena, size_t size); /* NULL is fine. */

#endif
