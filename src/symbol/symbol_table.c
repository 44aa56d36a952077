#include "symbol/symbol_table.h"

#include <stdlib.h>

#define MAX_NESTED_SYMBOLS 8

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

static int compare_symbols(const void *left, const void *right)
{
	const struct symbol *a = left, *b = right;

	if (a->start != b->start)
		return a->start < b->start ? -1 : 1;
	if (a->rank != b->rank)
		return a->rank < b->rank ? -1 : 1;
	return (a->name_offset > b->name_offset) - (a->name_offset < b->name_offset);
}

/* kallsyms, the largest listing, comes sorted. */
static bool is_sorted(const struct symbol *symbols, size_t count)
{
	for (size_t i = 1; i < count; i++) {
		if (compare_symbols(&symbols[i - 1], &symbols[i]) > 0)
			return false;
	}
	return true;
}

bool symbol_table_sort(struct symbol_table *table)
{
	size_t count, kept = 0;
	struct symbol *symbols = symbols_of(table, &count);

	if (table->symbols.failed || table->names.failed) {
		symbol_table_free(table);
		return false;
	}
	if (!is_sorted(symbols, count))
		qsort(symbols, count, sizeof(*symbols), compare_symbols);
	for (size_t i = 0; i < count; i++) {
		const bool is_last = i + 1 == count;

		if (!is_last && symbols[i + 1].start == symbols[i].start)
			continue;
		if (!is_last && symbols[i].is_open_ended)
			symbols[i].end = min_u64(symbols[i].end, symbols[i + 1].start);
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
