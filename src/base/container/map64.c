/*
 * The slots lie side by side, and each bucket heads a chain of them. A link is a slot's index plus one, or 0 for none.
 * A key's bucket is the top bits of a product. The first multiplier spreads runs of keys evenly, but anyone can compute
 * keys that it sends to one bucket; so a long chain makes the map draw a random one.
 */
#include "base/container/map64.h"

#include "base/util.h"

#include <stdlib.h>
#include <sys/random.h>

#define BUCKETS_PER_SLOT 2
#define BYTES_PER_SLOT (sizeof(struct map64_slot) + BUCKETS_PER_SLOT * sizeof(uint32_t))
#define LONG_CHAIN 16
#define MOST_SLOTS min_u64(UINT32_MAX, SIZE_MAX / BYTES_PER_SLOT)

static uint32_t *bucket_of(const struct map64 *map, uint64_t key)
{
	return &map->buckets[(key * map->multiplier) >> map->shift];
}

static void link_slot(struct map64 *map, size_t index)
{
	uint32_t *bucket = bucket_of(map, map->slots[index].key);

	map->slots[index].next = *bucket;
	*bucket = (uint32_t)index + 1;
}

static void link_all(struct map64 *map)
{
	memset(map->buckets, 0, map->capacity * BUCKETS_PER_SLOT * sizeof(*map->buckets));
	for (size_t i = 0; i < map->count; i++)
		link_slot(map, i);
}

/* The link to the key's slot, or the 0 that ends its chain. */
static uint32_t *link_to(const struct map64 *map, uint64_t key)
{
	uint32_t *link = bucket_of(map, key);

	while (*link && map->slots[*link - 1].key != key)
		link = &map->slots[*link - 1].next;
	return link;
}

static bool grow(struct map64 *map)
{
	const size_t capacity = map->capacity ? map->capacity * 2 : 4;

	if (capacity > MOST_SLOTS)
		return false;

	struct map64_slot *slots = realloc(map->slots, capacity * BYTES_PER_SLOT);
	if (!slots)
		return false;
	*map = (struct map64){ .slots = slots,
			       .buckets = (void *)(slots + capacity),
			       .multiplier = map->capacity ? map->multiplier : GOLDEN_RATIO,
			       .shift = (uint8_t)(64 - __builtin_ctzll(capacity * BUCKETS_PER_SLOT)),
			       .capacity = capacity,
			       .count = map->count };
	link_all(map);
	return true;
}

static bool is_chain_long(const struct map64 *map, uint64_t key)
{
	size_t length = 0;

	for (uint32_t link = *bucket_of(map, key); link; link = map->slots[link - 1].next)
		length++;
	return length > LONG_CHAIN;
}

static void draw_multiplier(struct map64 *map)
{
	uint64_t random;

	/* Addresses are randomised too, if less so. */
	if (getrandom(&random, sizeof(random), GRND_NONBLOCK) != (ssize_t)sizeof(random))
		random = ((uintptr_t)&random * GOLDEN_RATIO >> 16 ^ (uintptr_t)map->slots) * GOLDEN_RATIO;
	map->multiplier = random | 1;
	map->has_drawn = true;
	link_all(map);
}

void map64_free(struct map64 *map)
{
	free(map->slots);
	*map = (struct map64){ 0 };
}

struct map64_slot *map64_find(const struct map64 *map, uint64_t key)
{
	const uint32_t link = map->count ? *link_to(map, key) : 0;

	return link ? &map->slots[link - 1] : NULL;
}

struct map64_slot *map64_insert(struct map64 *map, uint64_t key)
{
	const uint32_t link = map->count ? *link_to(map, key) : 0;

	if (link)
		return &map->slots[link - 1];
	if (map->count == map->capacity && !grow(map))
		return NULL;

	struct map64_slot *slot = &map->slots[map->count];
	*slot = (struct map64_slot){ .key = key };
	link_slot(map, map->count++);
	if (!map->has_drawn && is_chain_long(map, key))
		draw_multiplier(map);
	return slot;
}

void map64_remove(struct map64 *map, uint64_t key)
{
	uint32_t *link = map->count ? link_to(map, key) : NULL;

	if (!link || !*link)
		return;

	const uint32_t hole = *link;
	*link = map->slots[hole - 1].next;
	if (hole == map->count--)
		return;
	*link_to(map, map->slots[map->count].key) = hole;
	map->slots[hole - 1] = map->slots[map->count];
}

struct map64_slot *map64_next(const struct map64 *map, size_t *cursor)
{
	return *cursor < map->count ? &map->slots[(*cursor)++] : NULL;
}
