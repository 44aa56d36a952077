#include "base/time/clock.h"
#include "symbol/jit/code_map.h"

#include <criterion/criterion.h>
#include <stdlib.h>

#define CODES 1500
#define ADDRESSES 300

static struct code_map map;

static void tear_down(void)
{
	code_map_free(&map);
}

TestSuite(code_map, .fini = tear_down);

static void check(const struct code *codes, uint32_t count, uint64_t address, uint64_t time_ns)
{
	uint64_t wanted_next_ns = TIME_NEVER, next_ns;
	uint32_t wanted = CODE_NO_NAME;

	for (uint32_t i = 0; i < count; i++) {
		if (address < codes[i].start || address > codes[i].last)
			continue;
		if (codes[i].since_ns <= time_ns)
			wanted = i;
		else
			wanted_next_ns = min_u64(wanted_next_ns, codes[i].since_ns);
	}

	const struct code *found = code_map_find(&map, address, time_ns, &next_ns);
	if ((found ? found->name : CODE_NO_NAME) != wanted || next_ns != wanted_next_ns)
		cr_assert_fail("with %u entries, address %lu at time %lu", count, address, time_ns);
}

Test(code_map, it_agrees_with_a_plain_search)
{
	static struct code codes[CODES];
	unsigned int seed = 1;

	for (uint32_t i = 0; i < CODES; i++) {
		const uint64_t start = 1 + (uint64_t)rand_r(&seed) % ADDRESSES;

		codes[i] =
			(struct code){ start, start + (uint64_t)rand_r(&seed) % (i % 2 ? 8 : 128), i / 3, .name = i };
		code_map_add(&map, codes[i]);
		for (size_t j = 0; j < 10; j++)
			check(codes, i + 1, (uint64_t)rand_r(&seed) % (ADDRESSES + 128),
			      (uint64_t)rand_r(&seed) % (i / 3 + 2));
	}
}

Test(code_map, the_ends_of_the_address_space_are_addresses_too)
{
	const struct code codes[] = { { 1, UINT64_MAX, .name = 0 }, { UINT64_MAX, UINT64_MAX, .name = 1 } };

	code_map_add(&map, codes[0]);
	code_map_add(&map, codes[1]);
	for (uint64_t address = UINT64_MAX - 1; address != 3; address++)
		check(codes, 2, address, 0);
}
