/* Any text gives the same entries whole as in two pieces, and an entry that is found covers the address. */
#include "base/time/clock.h"
#include "symbol/jit/index.h"
#include "symbol/jit/perf_map.h"

#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void compare(const struct code_map *whole, const struct code_map *split, uint64_t address, uint64_t time_ns)
{
	uint64_t next_ns, other_next_ns;
	const struct code *code = code_map_find(whole, address, time_ns, &next_ns);
	const struct code *other = code_map_find(split, address, time_ns, &other_next_ns);

	if (!code != !other || next_ns != other_next_ns || next_ns <= time_ns)
		abort();
	if (code &&
	    (address < code->start || address > code->last || code->since_ns > time_ns || code->name != other->name))
		abort();
	if (code && code_name(whole, code) && strchr(code_name(whole, code), '\n'))
		abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	char *text = strndup((const char *)data, size);
	struct perf_map whole = { 0 }, split = { 0 };
	struct index_line line;

	perf_map_feed(&whole, (const char *)data, size);
	perf_map_feed(&split, (const char *)data, size / 2);
	perf_map_feed(&split, (const char *)data + size / 2, size - size / 2);
	for (const char *at = text; at; at = strchr(at, '\n')) {
		at += *at == '\n';
		compare(&whole.codes, &split.codes, strtoull(at, NULL, 16), 10);
		compare(&whole.codes, &split.codes, strtoull(at, NULL, 16) + 1, TIME_NEVER - 1);
	}
	for (const char *cursor = text; text && index_next(&cursor, &line);) {
		if (line.word >= INDEX_WORD_COUNT)
			abort();
	}
	perf_map_free(&whole);
	perf_map_free(&split);
	free(text);
	return 0;
}
