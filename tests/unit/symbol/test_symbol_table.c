#include "symbol/symbol_table.h"

#include <criterion/criterion.h>

static struct symbol_table table;

static void tear_down(void)
{
	symbol_table_free(&table);
}

TestSuite(symbol_table, .fini = tear_down);

static void add(const char *name, struct symbol symbol)
{
	symbol_table_add(&table, symbol, name, strlen(name));
}

static void expect_at(uint64_t address, const char *name)
{
	const struct symbol *symbol = symbol_table_find(&table, address);

	cr_expect_str_eq(symbol ? symbol_name(&table, symbol) : "none", name);
}

Test(symbol_table, an_empty_one_finds_nothing)
{
	cr_assert(symbol_table_sort(&table));
	expect_at(0, "none");
}

Test(symbol_table, a_symbol_covers_its_size_and_no_more)
{
	add("inner", (struct symbol){ .start = 120, .end = 130 });
	add("outer", (struct symbol){ .start = 100, .end = 200 });
	cr_assert(symbol_table_sort(&table));
	expect_at(99, "none");
	expect_at(100, "outer");
	expect_at(129, "inner");
	expect_at(130, "outer");
	expect_at(200, "none");
}

Test(symbol_table, one_without_a_size_stops_at_the_next)
{
	add("label", (struct symbol){ .start = 100, .end = 900, .is_open_ended = true });
	add("next", (struct symbol){ .start = 200, .end = 210 });
	cr_assert(symbol_table_sort(&table));
	expect_at(199, "label");
	expect_at(210, "none");
}

Test(symbol_table, of_aliases_the_best_and_then_the_last_wins)
{
	add("good", (struct symbol){ .start = 1, .end = 2, .rank = 5 });
	add("as good", (struct symbol){ .start = 1, .end = 2, .rank = 5 });
	add("poor", (struct symbol){ .start = 1, .end = 2, .rank = 1 });
	cr_assert(symbol_table_sort(&table));
	expect_at(1, "as good");
}

Test(symbol_table, starts_are_sorted_by_all_their_bits)
{
	for (uint64_t i = 1; i <= 3000; i++)
		add("first", (struct symbol){ .start = i * GOLDEN_RATIO, .end = i * GOLDEN_RATIO + 1 });
	for (uint64_t i = 1; i <= 3000; i += 2)
		add("alias", (struct symbol){ .start = i * GOLDEN_RATIO, .end = i * GOLDEN_RATIO + 1 });
	cr_assert(symbol_table_sort(&table));
	for (uint64_t i = 1; i <= 3000; i++)
		expect_at(i * GOLDEN_RATIO, i % 2 ? "alias" : "first");
}
