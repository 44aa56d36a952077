/*
 * stack_counts.h - how far the stacks of a recording were unwound.
 */
#ifndef FASTREC_IO_FORMAT_STACK_COUNTS_H
#define FASTREC_IO_FORMAT_STACK_COUNTS_H

#include "base/container/buf.h"

/* The numbers are part of the file format. */
enum stack_end {
	STACK_WHOLE,
	STACK_CUT,	 /* it goes on outside its dump, or past the most frames that a sample takes */
	STACK_NO_RULES,	 /* at code that has neither a usable rule nor a frame pointer */
	STACK_NO_BINARY, /* at a binary that could not be read */
	STACK_NO_TIME,	 /* the recorder was behind, and did not try */
	STACK_32_BIT,	 /* not tried either */
	STACK_EMPTY,	 /* the kernel could copy none of it */
	STACK_END_COUNT,
};

/* Of the samples that had a user stack. */
struct stack_counts {
	uint64_t ends[STACK_END_COUNT];
	uint64_t kept_dumps; /* the samples among them that still have their dump */
};

void stack_counts_add(struct stack_counts *sum, const struct stack_counts *part);
uint64_t stack_counts_total(const struct stack_counts *counts);

/* Whether an end is worth a warning: it has a remedy, and more than one stack in a hundred. */
bool stack_counts_matter(const struct stack_counts *counts, enum stack_end end);

/* The key for JSON, such as "no_rules". */
const char *stack_end_key(enum stack_end end);

/* Appends "N of M stacks are whole (P%)". */
void stack_counts_describe(const struct stack_counts *counts, struct buf *out);

/* Appends "N stacks CAUSE; REMEDY" for any end but STACK_WHOLE. */
void stack_counts_explain(const struct stack_counts *counts, enum stack_end end, struct buf *out);

#endif
