#include "base/container/map64.h"

#include "base/util.h"

#include <stdlib.h>

static size_t home_of(const struct map64 *map, uint64_t key)
{
	return (size_t)((key * GOLDEN_RATIO) >> (64 - __builtin_ctzll(map->capacity)));
}

/* The slot that holds key, or the free one where it belongs. */
static struct map64_slot *probe(const struct map64 *map, uint64_t key)
{
	size_t i = home_of(map, key);

	while (map->slots[i].used && map->slots[i].key != key)
		i = (i + 1) & (map->capacity - 1);
	return &map->slots[i];
}

static bool grow(struct map64 *map)
{
	struct map64 larger = { .capacity = map->capacity ? map->capacity * 2 : 8, .count = map->count };

	larger.slots = calloc(larger.capacity, sizeof(*larger.slots));
	if (!larger.slots)
		return false;
	for (size_t i = 0; i < map->capacity; i++)
		if (map->slots[i].used)
			*probe(&larger, map->slots[i].key) = map->slots[i];
	free(map->slots);
	*map = larger;
	return true;
}

void map64_free(struct map64 *map)
{
	free(map->slots);
	*map = (struct map64){ 0 };
}

struct map64_slot *map64_find(const struct map64 *map, uint64_t key)
{
	if (!map->count)
		return NULL;

	struct map64_slot *slot = probe(map, key);
	return slot->used ? slot : NULL;
}

struct map64_slot *map64_insert(struct map64 *map, uint64_t key)
{
	struct map64_slot *slot = map64_find(map, key);

	if (slot)
		return slot;
	if (map->count * 2 >= map->capacity && !grow(map))
		return NULL;
	slot = probe(map, key);
	*slot = (struct map64_slot){ .key = key, .used = true };
	map->count++;
	return slot;
}

void map64_remove(struct map64 *map, uint64_t key)
{
	const struct map64_slot *slot = map64_find(map, key);

	if (!slot)
		return;

	/* Close the hole: pull back each later slot whose probe would otherwise stop at it. */
	const size_t mask = map->capacity - 1;
	size_t hole = (size_t)(slot - map->slots);
	for (size_t i = (hole + 1) & mask; map->slots[i].used; i = (i + 1) & mask) {
		if (((i - home_of(map, map->slots[i].key)) & mask) >= ((i - hole) & mask)) {
			map->slots[hole] = map->slots[i];
			hole = i;
		}
	}
	map->slots[hole].used = false;
	map->count--;
}

struct map64_slot *map64_next(const struct map64 *map, size_t *cursor)
{
	while (*cursor < map->capacity) {
		struct map64_slot *slot = &map->slots[(*cursor)++];

		if (slot->used)
			return slot;
	}
	return NULL;
}
