#include "unwind/rule_cache.h"

#include <criterion/criterion.h>
#include <stdlib.h>

#define BINARIES 3

static struct rule_cache cache;

/* Made-up code, in which a rule holds for 1 to 512 bytes, by the page. */
static uint64_t rule_bytes(uint64_t file_offset)
{
	return UINT64_C(1) << (file_offset / 4096 % 10);
}

static struct rule rule_at(uint32_t serial, uint64_t file_offset, int32_t kinds)
{
	const int32_t number = (int32_t)((file_offset / rule_bytes(file_offset) * BINARIES + serial) % (uint64_t)kinds);

	return (struct rule){ .kind = RULE_SIMPLE,
			      .cfa_offset = number / 2,
			      .saved_count = 1,
			      .saved = { .words = { (int16_t)(number % 2) } } };
}

/* Returns whether the cache had the rule. */
static bool look_up(uint32_t serial, uint64_t file_offset, int32_t kinds)
{
	const struct rule expected = rule_at(serial, file_offset, kinds);
	const struct rule *found = rule_cache_find(&cache, serial, file_offset);
	const uint64_t bytes = rule_bytes(file_offset) - file_offset % rule_bytes(file_offset);
	const struct rule *rule = found ? found : rule_cache_add(&cache, serial, file_offset, bytes, expected);

	if (rule->cfa_offset != expected.cfa_offset || rule->saved.words[0] != expected.saved.words[0] ||
	    rule_cache_find(&cache, serial, file_offset) != rule)
		cr_assert_fail("binary %u, offset %lu", serial, file_offset);
	return found;
}

Test(rule_cache, a_rule_that_is_found_is_the_right_one_though_slots_collide_and_the_rules_overflow)
{
	unsigned short dice[3] = { 1, 2, 3 };
	size_t hits = 0;

	for (size_t i = 0; i < 200000; i++) {
		const uint64_t far = (uint64_t)nrand48(dice) % 3 * 8 * MIB;
		const uint32_t serial = (i < 100000 ? 1 : 1 + BINARIES) + (uint32_t)nrand48(dice) % BINARIES;

		hits += look_up(serial, far + (uint64_t)nrand48(dice) % (64 * KIB), serial <= BINARIES ? 50 : 50000);
	}
	cr_assert_gt(hits, 10000);
}

Test(rule_cache, one_look_up_serves_the_blocks_ahead_and_equal_rules_are_kept_once)
{
	cr_assert_not(look_up(1, 9 * 4096, 1));
	cr_assert(look_up(1, 9 * 4096 + 511, 1));
	cr_assert_not(look_up(1, 9 * 4096 + 512, 1));
	cr_assert_not(look_up(2, 9 * 4096, 1));
	cr_assert_eq(cache.count, 1);
}
