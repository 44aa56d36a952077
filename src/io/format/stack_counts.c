#include "io/format/stack_counts.h"

#include <inttypes.h>

static const struct {
	const char *key, *explanation;
} ends[STACK_END_COUNT] = {
	[STACK_WHOLE] = { "whole", NULL },
	[STACK_CUT] = { "cut", "deeper than the dump; use --call-graph dwarf,65528 if that is not the size yet. "
			       "For Go, whose runtime changes stacks, use -g. "
			       "Nothing helps past 1,024 frames, or in a signal handler with a stack of its own" },
	[STACK_NO_RULES] = { "no_rules", "stopped at code without unwind rules or a frame pointer; build it with "
					 "-fasynchronous-unwind-tables, or run Java with -XX:+PreserveFramePointer" },
	[STACK_NO_BINARY] = { "no_binary", "stopped at a binary that could not be read; read the recording where that "
					   "binary is, or give --symfs" },
	[STACK_NO_TIME] = { "no_time", "left to the reader, as the recorder was behind; lower -F" },
	[STACK_32_BIT] = { "32_bit", "not unwound, being of code that is not known to be x86-64 or arm64; perf can "
				     "unwind their dumps" },
	[STACK_EMPTY] = { "empty", "empty, as during an exec, an exit or a fault on the stack; nothing helps that" },
};

void stack_counts_add(struct stack_counts *sum, const struct stack_counts *part)
{
	for (size_t i = 0; i < STACK_END_COUNT; i++)
		sum->ends[i] += part->ends[i];
	sum->kept_dumps += part->kept_dumps;
}

uint64_t stack_counts_total(const struct stack_counts *counts)
{
	uint64_t total = 0;

	for (size_t i = 0; i < STACK_END_COUNT; i++)
		total += counts->ends[i];
	return total;
}

bool stack_counts_matter(const struct stack_counts *counts, enum stack_end end)
{
	return end != STACK_WHOLE && end != STACK_EMPTY && counts->ends[end] > stack_counts_total(counts) / 100;
}

const char *stack_end_key(enum stack_end end)
{
	return ends[end].key;
}

void stack_counts_describe(const struct stack_counts *counts, struct buf *out)
{
	const uint64_t whole = counts->ends[STACK_WHOLE], total = stack_counts_total(counts);
	/* Rounded down, so that 100% means all. */
	const uint64_t permille = (uint64_t)(1000 * (double)whole / (double)max_u64(total, 1));

	buf_printf(out, "%" PRIu64 " of %" PRIu64 " stacks are whole (%" PRIu64 ".%" PRIu64 "%%)", whole, total,
		   permille / 10, permille % 10);
}

void stack_counts_explain(const struct stack_counts *counts, enum stack_end end, struct buf *out)
{
	buf_printf(out, "%" PRIu64 " stack%s %s", counts->ends[end], counts->ends[end] == 1 ? " is" : "s are",
		   ends[end].explanation);
}
