/* Any bytes give names and files that lie within them, or nothing. */
#include "go/go_table.h"

#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void check_text(const char *text, const uint8_t *data, size_t size)
{
	if ((const uint8_t *)text < data || (const uint8_t *)text + strlen(text) >= data + size)
		abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct go_function function;
	struct go_table table;
	const char *file;
	uint32_t line;

	if (!go_table_open(&table, data, size))
		return 0;
	for (uint64_t i = 0; i <= table.function_count; i++) {
		if (i < table.function_count && go_table_flags(&table, i) > (GO_IS_TOP_FRAME | GO_WRITES_SP))
			abort();
		if (!go_table_function(&table, i, &function))
			continue;
		check_text(function.name, data, size);

		const uint64_t addresses[] = { function.start, function.start + 9, function.end - 1, function.end };
		for (size_t j = 0; j < ARRAY_SIZE(addresses); j++) {
			if (go_table_line(&table, addresses[j], &file, &line))
				check_text(file, data, size);
		}
	}
	return 0;
}
