#include "symbol/symbol_table.h"

#include <stdlib.h>

#define MAX_NESTED_SYMBOLS 8
#define DIGIT_BITS 9 /* of the radix sort: three passes for a binary of up to 128 MiB */
#define DIGIT_MASK ((1U << DIGIT_BITS) - 1)

static struct symbol *symbols_of(const struct symbol_table *table, size_t *count)
{
	*count = table->symbols.size / sizeof(struct symbol);
	return (struct symbol *)(void *)table->symbols.data;
}

void symbol_table_free(struct symbol_table *table)
{
	buf_free(&table->symbols);
	buf_free(&table->names);
	table->is_too_large = false;
}

void symbol_table_add(struct symbol_table *table, struct symbol symbol, const char *name, size_t length)
{
	length = min_u64(length, SYMBOL_MAX_NAME_BYTES);
	table->is_too_large |= symbol_table_bytes(table) + sizeof(symbol) + length >= SYMBOL_TABLE_MAX_BYTES;
	if (table->is_too_large)
		return;
	symbol.name_offset = (uint32_t)table->names.size;
	buf_append(&table->names, name, length);
	buf_extend(&table->names, 1);
	buf_append(&table->symbols, &symbol, sizeof(symbol));
}

/* Copies the symbols in the order of one digit of their starts, and keeps the order of those that share it. */
static void sort_by_digit(const struct symbol *from, struct symbol *to, size_t count, unsigned int shift)
{
	uint32_t places[DIGIT_MASK + 1] = { 0 }, taken = 0;

	for (size_t i = 0; i < count; i++)
		places[from[i].start >> shift & DIGIT_MASK]++;
	for (size_t digit = 0; digit <= DIGIT_MASK; digit++) {
		taken += places[digit];
		places[digit] = taken - places[digit];
	}
	for (size_t i = 0; i < count; i++)
		to[places[from[i].start >> shift & DIGIT_MASK]++] = from[i];
}

/* Symbols with one start stay in the order of adding. Returns false if out of memory. */
static bool sort_by_start(struct symbol *symbols, size_t count)
{
	uint64_t varying_bits = 0;
	bool is_sorted = true; /* as kallsyms, the largest listing, is */

	for (size_t i = 1; i < count; i++) {
		varying_bits |= symbols[i].start ^ symbols[0].start;
		is_sorted &= symbols[i - 1].start <= symbols[i].start;
	}
	if (is_sorted)
		return true;

	struct symbol *spare = calloc(count, sizeof(*spare)), *from = symbols, *to = spare;
	if (!spare)
		return false;
	for (unsigned int shift = 0; shift < 64; shift += DIGIT_BITS) {
		struct symbol *sorted = to;

		if (!(varying_bits >> shift & DIGIT_MASK))
			continue;
		sort_by_digit(from, to, count, shift);
		to = from;
		from = sorted;
	}
	if (from == spare)
		memcpy(symbols, spare, count * sizeof(*spare));
	free(spare);
	return true;
}

bool symbol_table_sort(struct symbol_table *table)
{
	size_t count, kept = 0;
	struct symbol *symbols = symbols_of(table, &count);

	if (table->symbols.failed || table->names.failed || !sort_by_start(symbols, count)) {
		symbol_table_free(table);
		return false;
	}
	for (size_t i = 0; i < count; i++) {
		struct symbol *last = kept ? &symbols[kept - 1] : NULL;

		if (last && last->start == symbols[i].start) {
			if (symbols[i].rank >= last->rank)
				*last = symbols[i];
			continue;
		}
		if (last && last->is_open_ended)
			last->end = min_u64(last->end, symbols[i].start);
		symbols[kept++] = symbols[i];
	}
	buf_truncate(&table->symbols, kept * sizeof(*symbols));
	return true;
}

struct symbol *symbol_table_find(const struct symbol_table *table, uint64_t address)
{
	size_t low = 0, high;
	struct symbol *symbols = symbols_of(table, &high);

	while (low < high) {
		const size_t middle = (low + high) / 2;

		if (symbols[middle].start <= address)
			low = middle + 1;
		else
			high = middle;
	}
	for (size_t back = 1; back <= low && back <= MAX_NESTED_SYMBOLS; back++) {
		if (address < symbols[low - back].end)
			return &symbols[low - back];
	}
	return NULL;
}
