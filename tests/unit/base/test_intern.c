#include "base/container/intern.h"

#include <criterion/criterion.h>

#define KEYS 100000

struct item {
	uint64_t key, value;
};

static struct intern set;

static void free_set(void)
{
	intern_free(&set);
}

static uint32_t add(uint64_t key)
{
	return intern_add(&set, &key, sizeof(key), sizeof(struct item));
}

Test(intern, keys_keep_their_numbers_and_values_as_the_set_grows, .fini = free_set)
{
	for (uint32_t i = 0; i < KEYS; i++) {
		cr_assert_eq(add((uint64_t)i << 32), i);

		struct item *item = (struct item *)set.items + i;
		cr_assert_eq(item->value, 0);
		item->value = i;
	}
	for (uint32_t i = 0; i < KEYS; i += 7)
		cr_assert(add((uint64_t)i << 32) == i && ((struct item *)set.items)[i].value == i);
	cr_expect(set.count == KEYS && !set.failed);
}

/* 128 items fill the first allocation. */
Test(intern, keys_can_be_changed_in_place, .fini = free_set)
{
	intern_restart(&set);
	for (uint32_t i = 0; i < 128; i++)
		add(i);
	intern_restart(&set);
	for (uint32_t i = 0; i < 128; i++) {
		const uint32_t number = add(((struct item *)set.items)[i].key / 2);

		((struct item *)set.items)[number].value++;
	}
	cr_assert_eq(set.count, 64);
	for (uint32_t i = 0; i < 64; i++)
		cr_expect(add(i) == i && ((struct item *)set.items)[i].value == 2);
}
