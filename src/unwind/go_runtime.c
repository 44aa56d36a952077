#include "unwind/go_runtime.h"

#include "go/go_binary.h"
#include "unwind/rule.h"

#define FUNCTIONS_MAX 256 /* the runtime has about 20 */

struct listed_function {
	uint64_t start, end;
	uint8_t kind;
};

static uint8_t kind_of(const char *name, uint32_t flags)
{
	/* The scheduler has no caller: the goroutine that called it is parked, or already runs elsewhere. */
	if (strcmp(name, "runtime.mcall") == 0)
		return RULE_ROOT;
	/* A handler has one, on the stack that the signal interrupted. */
	if (strcmp(name, "runtime.sigtramp") == 0)
		return RULE_OTHER_STACK;
	return flags & GO_IS_TOP_FRAME ? RULE_ROOT : RULE_OTHER_STACK;
}

void go_runtime_list(struct buf *list, Elf *elf, uint64_t max_bytes)
{
	struct go_function function;
	struct go_table table;

	if (!go_binary_find_table(elf, max_bytes, &table))
		return;
	for (uint64_t i = 0, count = 0; i < table.function_count && count < FUNCTIONS_MAX; i++) {
		const uint32_t flags = go_table_flags(&table, i);

		if (!flags)
			continue;
		if (!go_table_function(&table, i, &function))
			return;

		const struct listed_function listed = { function.start, function.end, kind_of(function.name, flags) };
		buf_append(list, &listed, sizeof(listed));
		count++;
	}
}

uint8_t go_runtime_kind(const struct buf *list, uint64_t address)
{
	const struct listed_function *functions = (const void *)list->data;

	for (size_t i = 0; i < list->size / sizeof(*functions); i++)
		if (address >= functions[i].start && address < functions[i].end)
			return functions[i].kind;
	return RULE_MISSING;
}
