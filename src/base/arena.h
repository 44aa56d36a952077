/*
 * arena.h - large runs of memory that cost nothing until they are touched.
 */
#ifndef FASTREC_BASE_ARENA_H
#define FASTREC_BASE_ARENA_H

#include "base/util.h"

/*
 * Returns zeroed memory, or NULL. The first small_bytes, a whole number of pages, are small ones whatever the system's
 * default, so that a little use costs little. The rest are huge if the system allows it, and so quicker to touch.
 */
uint8_t *arena_reserve(size_t size, size_t small_bytes);
void arena_release(uint8_t *arena, size_t size); /* NULL is fine. */

#endif
