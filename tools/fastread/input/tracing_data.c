#include "fastread/input/tracing_data.h"

#include <stdio.h>
#include <stdlib.h>

#define HOST_IS_BIG_ENDIAN (__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__)

/* By system and name, or by id if those are NULL. */
struct query {
	const char *system, *name;
	uint64_t id;
};

/* A format starts with the lines "name: NAME" and "ID: NUMBER". */
static bool matches(const uint8_t *text, size_t size, const struct query *query, struct tracepoint_format *out)
{
	char start[256] = "", digits[21];

	memcpy(start, text, min_u64(size, sizeof(start) - 1));
	if (sscanf(start, "name: %127s ID: %20[0-9]", out->name, digits) != 2)
		return false;
	out->id = strtoull(digits, NULL, 10);
	return query->name ? strcmp(out->name, query->name) == 0 : out->id == query->id;
}

static void search_system(struct data_cursor *cursor, const char *system, const struct query *query,
			  struct tracepoint_format *out)
{
	const bool may_have_it = !query->system || strcmp(system, query->system) == 0;

	for (uint32_t count = cursor_u32(cursor); count && !cursor->overrun; count--) {
		const uint64_t size = cursor_u64(cursor);
		const uint8_t *text = cursor_bytes(cursor, size);

		if (may_have_it && text && !out->text && matches(text, size, query, out)) {
			out->system = system;
			out->text = (const char *)text;
			out->size = size;
		}
	}
}

static bool search(const struct data_info *info, const struct query *query, struct tracepoint_format *out)
{
	struct data_cursor cursor = data_info_feature(info, FEATURE_TRACING_DATA);
	const uint8_t *magic = cursor_bytes(&cursor, strlen(TRACING_DATA_MAGIC));

	cursor_text(&cursor); /* the version */

	const uint8_t *machine = cursor_bytes(&cursor, 6); /* byte order, size of a long, size of a page */
	if (!magic || !machine || memcmp(magic, TRACING_DATA_MAGIC, strlen(TRACING_DATA_MAGIC)) != 0)
		return false;
	*out = (struct tracepoint_format){ .big_endian = machine[0], .long_size = machine[1] };
	cursor.swapped = out->big_endian != HOST_IS_BIG_ENDIAN;
	for (int ring_headers = 2; ring_headers; ring_headers--) {
		cursor_text(&cursor);
		cursor_bytes(&cursor, cursor_u64(&cursor));
	}
	search_system(&cursor, "ftrace", query, out);
	for (uint32_t systems = cursor_u32(&cursor); systems && !cursor.overrun; systems--)
		search_system(&cursor, cursor_text(&cursor), query, out);
	cursor_bytes(&cursor, cursor_u32(&cursor)); /* kallsyms, long unused */
	out->strings_size = cursor_u32(&cursor);
	out->strings = (const char *)cursor_bytes(&cursor, out->strings_size);
	return out->text != NULL;
}

bool tracing_data_find(const struct data_info *info, uint64_t id, struct tracepoint_format *out)
{
	return search(info, &(struct query){ .id = id }, out);
}

bool tracing_data_find_named(const struct data_info *info, const char *system, const char *name,
			     struct tracepoint_format *out)
{
	return search(info, &(struct query){ .system = system, .name = name }, out);
}
