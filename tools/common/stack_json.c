#include "common/stack_json.h"

void stack_json_add(struct json *parent, const struct stack_counts *counts)
{
	struct json json = json_begin_object(parent, "stacks", JSON_ONE_LINE);
	struct buf text = { 0 };

	for (enum stack_end end = STACK_WHOLE; end < STACK_END_COUNT; end++)
		json_u64(&json, stack_end_key(end), counts->ends[end]);
	json_u64(&json, "kept_dumps", counts->kept_dumps);

	struct json advice = json_begin_array(&json, "advice", JSON_ONE_LINE);
	for (enum stack_end end = STACK_WHOLE; end < STACK_END_COUNT; end++) {
		if (!stack_counts_matter(counts, end))
			continue;
		buf_truncate(&text, 0);
		stack_counts_explain(counts, end, &text);
		json_text(&advice, NULL, buf_text(&text));
	}
	json_end(&advice);
	json_end(&json);
	buf_free(&text);
}
