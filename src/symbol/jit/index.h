/*
 * index.h - the names of a store's JIT items, and the lines of the one that lists all processes of a pid.
 *
 * docs/jit.md has the format. A process is known by the time of its beginning.
 */
#ifndef FASTREC_SYMBOL_JIT_INDEX_H
#define FASTREC_SYMBOL_JIT_INDEX_H

#include "base/container/buf.h"

#define ITEM_NAME_BYTES 64

enum index_word {
	/* An item, with the time from which it holds, in the order in which they are asked. */
	INDEX_DUMP,
	INDEX_MAP,
	INDEX_FOUND_DUMP, /* it was not stored by the recorder, but found by a reader */
	INDEX_FOUND_MAP,
	INDEX_SERIES_COUNT,

	INDEX_BEGIN = INDEX_SERIES_COUNT, /* with 0 */
	INDEX_PARENT,			  /* with the pid whose code it had at first */
	INDEX_FORK,			  /* with the time of that */
	INDEX_EXEC,			  /* with a time */
	INDEX_END,			  /* with a time */
	INDEX_PROBLEM,			  /* with a jit_problem */
	INDEX_WORD_COUNT,
};

struct index_line {
	enum index_word word;
	uint64_t begin_ns, value;
};

void index_print(struct buf *out, struct index_line line);

/* Takes the next whole and well-formed line from the text at *cursor. Returns false at the end. */
bool index_next(const char **cursor, struct index_line *out);

/* Names within a run's folder. */
void index_name(uint32_t pid, char out[static ITEM_NAME_BYTES]);
void index_item_name(uint32_t pid, enum index_word series, uint64_t since_ns, char out[static ITEM_NAME_BYTES]);

#endif
