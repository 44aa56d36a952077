#include "base/container/intern.h"

#include <stdlib.h>
#include <sys/auxv.h>
#include <sys/mman.h>

#define FIRST_SLOTS 256
#define HUGE_PAGE_BYTES (2 * MIB)
#define BATCH 32 /* of slots that are fetched from memory at once */

void intern_free(struct intern *set)
{
	free(set->items);
	free(set->slots);
	*set = (struct intern){ 0 };
}

/* Slots are read at random, so with small pages nearly each read of a large table would also miss the TLB. */
uint32_t *intern_new_slots(size_t count)
{
	const size_t size = count * sizeof(uint32_t);

	if (size < HUGE_PAGE_BYTES)
		return calloc(count, sizeof(uint32_t));

	uint32_t *slots = aligned_alloc(HUGE_PAGE_BYTES, align_up(size, HUGE_PAGE_BYTES));
	if (!slots)
		return NULL;
	madvise(slots, size, MADV_HUGEPAGE);
	return memset(slots, 0, size);
}

uint64_t intern_seed(void)
{
	return load_u64((const void *)getauxval(AT_RANDOM));
}

static void place(struct intern *set, uint32_t number, uint32_t hash)
{
	uint32_t at = hash;

	while (set->slots[at & set->mask])
		at++;
	set->slots[at & set->mask] = (hash & ~set->mask) | (number + 1);
}

static void place_all(struct intern *set, size_t key_size, size_t item_size)
{
	uint32_t hashes[BATCH];

	for (uint32_t first = 0; first < set->count; first += BATCH) {
		const uint32_t count = (uint32_t)min_u64(set->count - first, BATCH);

		for (uint32_t i = 0; i < count; i++) {
			hashes[i] = intern_hash(set, (const uint8_t *)set->items + (first + i) * item_size, key_size);
			__builtin_prefetch(&set->slots[hashes[i] & set->mask]);
		}
		for (uint32_t i = 0; i < count; i++)
			place(set, first + i, hashes[i]);
	}
}

/* There is an item for every second slot. Returns false if out of memory. */
static bool grow(struct intern *set, size_t key_size, size_t item_size)
{
	const uint64_t slot_count = set->slots ? 2 * ((uint64_t)set->mask + 1) : FIRST_SLOTS;
	void *items = slot_count > UINT32_MAX ? NULL : reallocarray(set->items, slot_count / 2, item_size);

	if (!items)
		return false;
	set->items = items;

	uint32_t *slots = intern_new_slots(slot_count);
	if (!slots)
		return false;
	free(set->slots);
	set->slots = slots;
	set->mask = (uint32_t)(slot_count - 1);
	set->seed = intern_seed();
	place_all(set, key_size, item_size);
	return true;
}

uint32_t intern_append(struct intern *set, const void *key, size_t key_size, size_t item_size, uint32_t hash)
{
	if (!set->slots || set->count > set->mask / 2) {
		if (!grow(set, key_size, item_size)) {
			set->failed = true;
			return INTERN_FAILED;
		}
		hash = intern_hash(set, key, key_size); /* an empty set had no seed */
	}

	uint8_t *item = (uint8_t *)set->items + set->count * item_size;
	memcpy(item, key, key_size);
	memset(item + key_size, 0, item_size - key_size);
	place(set, set->count, hash);
	return set->count++;
}

void intern_restart(struct intern *set)
{
	if (set->slots)
		memset(set->slots, 0, ((size_t)set->mask + 1) * sizeof(*set->slots));
	set->count = 0;
}
