#include "base/container/map64.h"
#include "base/util.h"

#include <criterion/criterion.h>

#define KEYS 500

Test(map64, agrees_with_an_array_through_inserts_and_removals)
{
	uint64_t model[KEYS] = { 0 }, random = 1;
	struct map64 map = { 0 };

	for (uint64_t step = 1; step < 50000; step++) {
		random = random * UINT64_C(6364136223846793005) + 1;

		const uint64_t key = (random >> 33) % KEYS;
		const struct map64_slot *slot = map64_find(&map, key);
		cr_assert_eq(slot ? slot->number : 0, model[key]);
		model[key] = random >> 63 ? step : 0;
		if (model[key])
			map64_insert(&map, key)->number = step;
		else
			map64_remove(&map, key);
	}

	size_t cursor = 0, visited = 0;
	for (const struct map64_slot *slot; (slot = map64_next(&map, &cursor)); visited++)
		cr_assert_eq(slot->number, model[slot->key]);
	cr_assert_eq(visited, map.count);
	map64_free(&map);
}

/* The key whose product with the first multiplier is `product`. */
static uint64_t key_with_product(uint64_t product)
{
	uint64_t inverse = GOLDEN_RATIO;

	while (inverse * GOLDEN_RATIO != 1)
		inverse *= 2 - inverse * GOLDEN_RATIO;
	return product * inverse;
}

/* The slots that are passed over in looking up every key once. */
static uint64_t count_steps(const struct map64 *map)
{
	uint64_t steps = 0;

	for (size_t i = 0; i < map->count; i++)
		for (uint32_t link = map->slots[i].next; link; link = map->slots[link - 1].next)
			steps++;
	return steps;
}

Test(map64, keys_made_to_collide_are_spread_and_keep_their_order)
{
	const uint64_t count = 20000;
	struct map64 map = { 0 };
	size_t cursor = 0;

	for (uint64_t i = 0; i < count; i++)
		map64_insert(&map, key_with_product(i))->number = i;
	/* In one chain it would be count * count / 2. The bound leaves room for unlucky draws. */
	cr_expect_lt(count_steps(&map), count * count / 20);
	for (uint64_t i = 0; i < count; i++) {
		const struct map64_slot *slot = map64_next(&map, &cursor);

		cr_assert(slot->number == i && map64_find(&map, key_with_product(i)) == slot);
	}
	map64_free(&map);
}
