/*
 * symbol_table.h - finds the symbol that covers an address. Zeroed memory is an empty table.
 */
#ifndef FASTREC_SYMBOL_SYMBOL_TABLE_H
#define FASTREC_SYMBOL_SYMBOL_TABLE_H

#include "base/container/buf.h"

#define SYMBOL_MAX_NAME_BYTES (64 * KIB) /* a longer name is cut */
#define SYMBOL_TABLE_MAX_BYTES GIB	 /* of symbols and names together */

struct symbol {
	uint64_t start, end;
	const char *shown; /* for the caller to keep the demangled name; NULL at first */
	uint32_t name_offset;
	uint32_t rank : 31;
	uint32_t is_open_ended : 1;
};

struct symbol_table {
	struct buf symbols, names;
	bool is_too_large; /* SYMBOL_TABLE_MAX_BYTES was reached, and further symbols are ignored */
};

static inline size_t symbol_table_bytes(const struct symbol_table *table)
{
	return table->symbols.size + table->names.size;
}

void symbol_table_free(struct symbol_table *table);

/*
 * Of the symbols with one start, the highest rank wins, and among equals the one added last. An open-ended symbol
 * stops where the next one starts, if that is before its end.
 */
void symbol_table_add(struct symbol_table *table, struct symbol symbol, const char *name, size_t length);

/* Call it after adding and before finding. Returns false if memory ran out, which leaves the table empty. */
bool symbol_table_sort(struct symbol_table *table);

/* NULL if there is none. */
struct symbol *symbol_table_find(const struct symbol_table *table, uint64_t address);

static inline const char *symbol_name(const struct symbol_table *table, const struct symbol *symbol)
{
	return buf_text(&table->names) + symbol->name_offset;
}

#endif
