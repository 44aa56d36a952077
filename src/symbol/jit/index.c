#include "symbol/jit/index.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

static const char *const words[INDEX_WORD_COUNT] = {
	[INDEX_DUMP] = "jitdump",	 [INDEX_MAP] = "map",	  [INDEX_FOUND_DUMP] = "found-jitdump",
	[INDEX_FOUND_MAP] = "found-map", [INDEX_BEGIN] = "begin", [INDEX_PARENT] = "parent",
	[INDEX_FORK] = "fork",		 [INDEX_EXEC] = "exec",	  [INDEX_END] = "end",
	[INDEX_PROBLEM] = "problem",
};

void index_print(struct buf *out, struct index_line line)
{
	buf_printf(out, "%s %" PRIu64 " %" PRIu64 "\n", words[line.word], line.begin_ns, line.value);
}

static bool parse_line(const char *line, const char *newline, struct index_line *out)
{
	const size_t length = strcspn(line, " \n");

	for (size_t i = 0; i < INDEX_WORD_COUNT; i++) {
		char *middle, *end;

		if (strlen(words[i]) != length || memcmp(line, words[i], length) != 0)
			continue;
		out->word = (enum index_word)i;
		out->begin_ns = strtoull(line + length, &middle, 10);
		out->value = strtoull(middle, &end, 10);
		return end != middle && end == newline;
	}
	return false;
}

bool index_next(const char **cursor, struct index_line *out)
{
	for (const char *newline; (newline = strchr(*cursor, '\n'));) {
		const char *line = *cursor;

		*cursor = newline + 1;
		if (parse_line(line, newline, out))
			return true;
	}
	return false;
}

void index_name(uint32_t pid, char out[static ITEM_NAME_BYTES])
{
	snprintf(out, ITEM_NAME_BYTES, "%" PRIu32 ".index", pid);
}

void index_item_name(uint32_t pid, enum index_word series, uint64_t since_ns, char out[static ITEM_NAME_BYTES])
{
	snprintf(out, ITEM_NAME_BYTES, "%" PRIu32 "-%" PRIu64 ".%s", pid, since_ns, words[series]);
}
