/*
 * go_table.h - reads the table of functions and lines that Go's runtime needs, so that a stripped binary has it too.
 *
 * It knows the layouts of Go 1.16, 1.18, and 1.20 and later, in any word size and byte order. Any bytes are safe to
 * give.
 */
#ifndef FASTREC_SYMBOL_GO_TABLE_H
#define FASTREC_SYMBOL_GO_TABLE_H

#include "base/util.h"

#include <stdbool.h>

struct go_table {
	const uint8_t *bytes; /* the caller's */
	size_t size;
	bool swapped;
	uint8_t instruction_bytes, word_bytes;
	uint64_t function_count;
	uint64_t names, units, files, values, functions; /* where each part starts */

	/* From Go 1.18 on, addresses count from `text`. If the table leaves that 0, the caller must set it. */
	bool is_relative;
	uint64_t text, text_field; /* the second is where the table has the first */
};

/* The texts are in the table. */
struct go_function {
	uint64_t start, end;
	const char *name;
};

/* Each returns false if the table is malformed, or has no answer. */
bool go_table_open(struct go_table *table, const void *bytes, size_t size);
bool go_table_function(const struct go_table *table, uint64_t index, struct go_function *out);

/* Where code is inlined, this is the line of the inlined function. */
bool go_table_line(const struct go_table *table, uint64_t address, const char **file, uint32_t *line);

#endif
