#include "fastread/report/stack_advice.h"

#include "symbol/frames.h"

#include <inttypes.h>

/* The recorder's verdicts stand where it dropped the dump, and ours where it kept it. */
static struct stack_counts final_counts(const struct stack_counts *recorded, const struct stack_counts *dumps)
{
	struct stack_counts counts = *recorded;
	const uint64_t untried = counts.ends[STACK_NO_BINARY] + counts.ends[STACK_NO_TIME] + counts.ends[STACK_32_BIT];

	counts.ends[STACK_NO_RULES] = sub_or_zero(counts.ends[STACK_NO_RULES], sub_or_zero(counts.kept_dumps, untried));
	counts.ends[STACK_NO_BINARY] = counts.ends[STACK_NO_TIME] = counts.ends[STACK_32_BIT] = 0;
	stack_counts_add(&counts, dumps);
	return counts;
}

void stack_advice_give(struct resolver *resolver, const struct read_stats *total, struct printer *printer)
{
	const struct stack_findings *findings = resolver_findings(resolver);
	const struct stack_counts counts = final_counts(&total->stacks, &findings->dumps);
	struct buf text = { 0 };

	for (enum stack_end end = STACK_WHOLE; end < STACK_END_COUNT; end++) {
		if (!stack_counts_matter(&counts, end))
			continue;
		buf_truncate(&text, 0);
		stack_counts_explain(&counts, end, &text);
		printer_warn(printer, "%s", buf_text(&text));
	}
	buf_free(&text);
	if (frames_lack_pointers(findings))
		printer_warn(printer,
			     "%" PRIu64 " of %" PRIu64
			     " stacks have no caller in user space, as code without frame pointers "
			     "gives; record with --call-graph dwarf instead of -g",
			     findings->broken_chains, findings->pointer_chains);
}
