/*
 * go_table.h - reads the table of functions and lines that Go's runtime needs, so that a stripped binary has it too.
 *
 * It knows the layouts of Go 1.16, 1.18, and 1.20 and later, in any word size and byte order. Any bytes are safe to
 * give.
 */
#ifndef FASTREC_GO_GO_TABLE_H
#define FASTREC_GO_GO_TABLE_H

#include "base/util.h"

#include <stdbool.h>

struct go_table {
	const uint8_t *bytes; /* the caller's */
	size_t size;
	bool swapped;
	bool has_start_lines; /* in the records of functions */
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

/* What Go 1.17 and later say of a function, for their own unwinder. */
#define GO_IS_TOP_FRAME 1U /* a stack begins with it */
#define GO_WRITES_SP 2U	   /* it sets the stack pointer to a value that no rule describes */

/* Each returns false if the table is malformed, or has no answer. */
bool go_table_open(struct go_table *table, const void *bytes, size_t size);
bool go_table_function(const struct go_table *table, uint64_t index, struct go_function *out);

/* For an index below function_count. 0 if the table is malformed. */
uint32_t go_table_flags(const struct go_table *table, uint64_t index);

/* Where code is inlined, this is the line of the inlined function. */
bool go_table_line(const struct go_table *table, uint64_t address, const char **file, uint32_t *line);

#endif
