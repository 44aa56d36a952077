#include "base/container/map64.h"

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
