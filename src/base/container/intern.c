#include "base/container/intern.h"

#include <stdlib.h>
#include <sys/auxv.h>

#define FIRST_SLOTS 256

void intern_free(struct intern *set)
{
	free(set->items);
	free(set->slots);
	*set = (struct intern){ 0 };
}

static void place(struct intern *set, uint32_t number, size_t key_size, size_t item_size)
{
	uint64_t at = XXH3_64bits_withSeed((const uint8_t *)set->items + number * item_size, key_size, set->seed);

	while (set->slots[at & set->mask])
		at++;
	set->slots[at & set->mask] = number + 1;
}

/* There is an item for every second slot. Returns false if out of memory. */
static bool grow(struct intern *set, size_t key_size, size_t item_size)
{
	const uint64_t slot_count = set->slots ? 2 * ((uint64_t)set->mask + 1) : FIRST_SLOTS;
	void *items = slot_count > UINT32_MAX ? NULL : reallocarray(set->items, slot_count / 2, item_size);

	if (!items)
		return false;
	set->items = items;

	uint32_t *slots = calloc(slot_count, sizeof(*slots));
	if (!slots)
		return false;
	free(set->slots);
	set->slots = slots;
	set->mask = (uint32_t)(slot_count - 1);
	set->seed = load_u64((const void *)getauxval(AT_RANDOM));
	for (uint32_t number = 0; number < set->count; number++)
		place(set, number, key_size, item_size);
	return true;
}

uint32_t intern_append(struct intern *set, const void *key, size_t key_size, size_t item_size)
{
	if ((!set->slots || set->count > set->mask / 2) && !grow(set, key_size, item_size)) {
		set->failed = true;
		return INTERN_FAILED;
	}

	uint8_t *item = (uint8_t *)set->items + set->count * item_size;
	memcpy(item, key, key_size);
	memset(item + key_size, 0, item_size - key_size);
	place(set, set->count, key_size, item_size);
	return set->count++;
}

void intern_restart(struct intern *set)
{
	if (set->slots)
		memset(set->slots, 0, ((size_t)set->mask + 1) * sizeof(*set->slots));
	set->count = 0;
}
