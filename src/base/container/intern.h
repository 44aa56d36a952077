/*
 * intern.h - numbers distinct keys of one size from 0, and keeps them in an array. Zeroed memory is an empty set.
 *
 * An item starts with its key, which has no padding; the rest of it starts as zeros. Every call for one set gives the
 * same two sizes. A failed allocation sticks in `failed`, so that a caller may go on and check once.
 */
#ifndef FASTREC_BASE_CONTAINER_INTERN_H
#define FASTREC_BASE_CONTAINER_INTERN_H

#include "base/util.h"

#include <stdbool.h>

#define XXH_INLINE_ALL /* the sizes are constants, which leaves a few multiplications */
#include <xxhash.h>

#define INTERN_FAILED UINT32_MAX

struct intern {
	void *items; /* they move when one is added */
	uint32_t count;
	uint32_t mask;	 /* the number of slots, less one */
	uint32_t *slots; /* within the mask, an item's number plus one, and above it the same bits of its hash; or 0 */
	uint64_t seed;	 /* the process's own, so that no recording can hold keys that were made to collide */
	bool failed;
};

void intern_free(struct intern *set);

/* For this and other hash tables: so many zeroed slots, for free(), or NULL; and the process's seed. */
uint32_t *intern_new_slots(size_t count);
uint64_t intern_seed(void);

/* For intern_add(): adds a key that the set lacks. */
uint32_t intern_append(struct intern *set, const void *key, size_t key_size, size_t item_size, uint32_t hash);

static ALWAYS_INLINE uint32_t intern_hash(const struct intern *set, const void *key, size_t key_size)
{
	return (uint32_t)XXH3_64bits_withSeed(key, key_size, set->seed);
}

/* The key's number, which may be new. INTERN_FAILED if out of memory. */
static ALWAYS_INLINE uint32_t intern_add(struct intern *set, const void *key, size_t key_size, size_t item_size)
{
	const uint32_t hash = intern_hash(set, key, key_size);

	for (uint32_t at = hash; set->count && set->slots[at & set->mask]; at++) {
		const uint32_t slot = set->slots[at & set->mask], number = (slot & set->mask) - 1;

		if ((slot ^ hash) <= set->mask &&
		    memcmp((const uint8_t *)set->items + number * item_size, key, key_size) == 0)
			return number;
	}
	return intern_append(set, key, key_size, item_size, hash);
}

/* For a key that will soon be added to a large set. */
static ALWAYS_INLINE void intern_prefetch(const struct intern *set, const void *key, size_t key_size)
{
	if (set->slots)
		__builtin_prefetch(&set->slots[intern_hash(set, key, key_size) & set->mask]);
}

/*
 * Empties the set and keeps its memory. Until an item is overwritten it can still be read, so a caller may change the
 * keys by copying each item out, in order, and adding it again.
 */
void intern_restart(struct intern *set);

#endif
