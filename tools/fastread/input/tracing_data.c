#include "fastread/input/tracing_data.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

#define HOST_IS_BIG_ENDIAN (__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__)
#define MAX_FORMATS DATA_MAX_EVENTS

struct place {
	const char *system, *text;
	size_t size;
};

void tracing_data_free(struct tracing_data *data)
{
	buf_free(&data->places);
	map64_free(&data->by_id);
	dictionary_free(&data->recorded);
	memset(data, 0, sizeof(*data));
}

/* A format starts with the lines "name: NAME" and "ID: NUMBER". */
static bool describe(const struct place *place, struct tracepoint_format *out)
{
	char start[256] = "", digits[21];

	memcpy(start, place->text, min_u64(place->size, sizeof(start) - 1));
	if (sscanf(start, "name: %127s ID: %20[0-9]", out->name, digits) != 2)
		return false;
	out->id = strtoull(digits, NULL, 10);
	out->system = place->system;
	out->text = place->text;
	out->size = place->size;
	return true;
}

static void index_system(struct tracing_data *data, struct data_cursor *cursor, const char *system)
{
	const bool is_named = strnlen(system, NAME_MAX + 1) <= NAME_MAX;
	struct tracepoint_format format;

	for (uint32_t count = cursor_u32(cursor); count && !cursor->overrun; count--) {
		const uint64_t size = cursor_u64(cursor);
		const struct place place = { system, (const char *)cursor_bytes(cursor, size), size };

		if (!is_named || !place.text || size > TRACING_MAX_FORMAT_BYTES || data->by_id.count == MAX_FORMATS ||
		    !describe(&place, &format) || map64_find(&data->by_id, format.id))
			continue;
		buf_append(&data->places, &place, sizeof(place));

		struct map64_slot *slot = data->places.failed ? NULL : map64_insert(&data->by_id, format.id);
		if (slot)
			slot->number = data->places.size - sizeof(place);
		data->failed |= !slot;
	}
}

static void build(struct tracing_data *data, const struct data_info *info)
{
	struct tracepoint_format *common = &data->common;
	struct data_cursor cursor = data_info_feature(info, FEATURE_TRACING_DATA);
	const uint8_t *magic = cursor_bytes(&cursor, strlen(TRACING_DATA_MAGIC));

	/* In a pipe it may be yet to come, and it comes only once. */
	data->is_built = info->has_feature[FEATURE_TRACING_DATA];
	cursor_text(&cursor); /* the version */

	const uint8_t *machine = cursor_bytes(&cursor, 6); /* byte order, size of a long, size of a page */
	if (!magic || !machine || memcmp(magic, TRACING_DATA_MAGIC, strlen(TRACING_DATA_MAGIC)) != 0)
		return;
	*common = (struct tracepoint_format){ .big_endian = machine[0], .long_size = machine[1] };
	cursor.swapped = common->big_endian != HOST_IS_BIG_ENDIAN;
	for (int ring_headers = 2; ring_headers; ring_headers--) {
		cursor_text(&cursor);
		cursor_bytes(&cursor, cursor_u64(&cursor));
	}
	index_system(data, &cursor, "ftrace");
	for (uint32_t systems = cursor_u32(&cursor); systems && !cursor.overrun; systems--)
		index_system(data, &cursor, cursor_text(&cursor));
	cursor_bytes(&cursor, cursor_u32(&cursor)); /* kallsyms, long unused */
	common->strings_size = cursor_u32(&cursor);
	if (common->strings_size <= TRACING_MAX_STRINGS_BYTES)
		common->strings = (const char *)cursor_bytes(&cursor, common->strings_size);
}

bool tracing_data_find(struct tracing_data *data, const struct data_info *info, uint64_t id,
		       struct tracepoint_format *out)
{
	if (!data->is_built)
		build(data, info);

	const struct map64_slot *slot = map64_find(&data->by_id, id);
	*out = data->common;
	return slot && describe((const void *)(data->places.data + slot->number), out);
}

bool tracing_data_is_recorded(struct tracing_data *data, const struct data_info *info, const char *system,
			      const char *name)
{
	struct tracepoint_format format;
	char key[NAME_MAX + 1 + sizeof(format.name)];

	for (; data->event_count < info->event_count; data->event_count++) {
		const struct perf_event_attr *attr = &info->events[data->event_count]->attr;

		if (attr->type != PERF_TYPE_TRACEPOINT || !tracing_data_find(data, info, attr->config, &format))
			continue;
		snprintf(key, sizeof(key), "%s:%s", format.system, format.name);
		data->failed |= !dictionary_add(&data->recorded, key, strlen(key));
	}
	snprintf(key, sizeof(key), "%s:%s", system, name);
	return dictionary_find(&data->recorded, key, strlen(key));
}
