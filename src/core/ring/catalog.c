#include "core/ring/catalog.h"

#include "core/ring/ring.h"
#include "core/ring/tag.h"
#include "io/sample.h"

#include <errno.h>

_Static_assert(EVENT_LIMIT < TAG_EVENT_MASK, "a tag must have room for every event");

void catalog_free(struct catalog *catalog)
{
	map64_free(&catalog->indexes);
	map64_free(&catalog->aliases);
}

static int put(struct map64 *map, uint64_t key, uint64_t number)
{
	struct map64_slot *slot = map64_insert(map, key);

	if (!slot)
		return -ENOMEM;
	slot->number = number;
	return 0;
}

int catalog_add(struct catalog *catalog, uint64_t id, size_t event, uint64_t file_id)
{
	catalog->wanted |= id != file_id || catalog->events[event].role == EVENT_TRIGGER ||
			   catalog->events[event].excluded_pid ||
			   (catalog->events[event].attr.sample_type & PERF_SAMPLE_STACK_USER);
	if (id != file_id && put(&catalog->aliases, id, file_id) < 0)
		return -ENOMEM;
	return put(&catalog->indexes, id, event);
}

uint64_t catalog_file_id(const struct catalog *catalog, uint64_t id)
{
	const struct map64_slot *alias = map64_find(&catalog->aliases, id);

	return alias ? alias->number : id;
}

bool catalog_is_trigger(const struct catalog *catalog, uint64_t id)
{
	const struct map64_slot *index = map64_find(&catalog->indexes, id);

	return index && catalog->events[index->number].role == EVENT_TRIGGER;
}

static void rename_id(const struct catalog *catalog, uint8_t *field)
{
	store_u64(field, catalog_file_id(catalog, load_u64(field)));
}

static void refine_sample(const struct catalog *catalog, const struct perf_event_attr *attr, uint8_t *bytes)
{
	const struct read_layout layout = read_layout_of(attr->read_format);
	struct sample sample;

	if (!sample_parse(attr, (const void *)bytes, &sample))
		return;
	if (sample.stack)
		memset(bytes + (sample.stack - bytes) + sample.stack_used, 0, sample.stack_size - sample.stack_used);
	for (size_t at = layout.id; layout.id && at < sample.read_size; at += layout.stride)
		rename_id(catalog, bytes + (sample.read_values - bytes) + at);
}

uint32_t catalog_refine(const struct catalog *catalog, struct perf_event_header *record)
{
	uint8_t *bytes = (uint8_t *)record;
	uint8_t *id = bytes + (record->type == PERF_RECORD_SAMPLE ? SAMPLE_ID_OFFSET : record->size - 8);
	const struct map64_slot *index = map64_find(&catalog->indexes, load_u64(id));

	if (!index)
		return 0;

	const struct event *event = &catalog->events[index->number];
	uint32_t tag = (uint32_t)index->number << TAG_EVENT_SHIFT;
	rename_id(catalog, id);
	switch (record->type) {
	case PERF_RECORD_SAMPLE:
		if (event->attr.sample_type & (PERF_SAMPLE_STACK_USER | PERF_SAMPLE_READ))
			refine_sample(catalog, &event->attr, bytes);
		if (event->excluded_pid && load_u32(bytes + SAMPLE_PID_OFFSET) == (uint32_t)event->excluded_pid)
			return tag | TAG_UNRECORDED;
		if (event->role == EVENT_TRIGGER)
			tag |= TAG_TRIGGER;
		break;
	case PERF_RECORD_LOST:
		/* It speaks for the whole ring, so it stays even if a trigger wrote it; but no file lists that id. */
		if (event->role == EVENT_TRIGGER)
			store_u64(id, 0);
		store_u64(bytes + offsetof(struct record_lost, id), load_u64(id));
		return tag;
	case PERF_RECORD_THROTTLE:
	case PERF_RECORD_UNTHROTTLE:
		rename_id(catalog, bytes + offsetof(struct record_throttle, id));
		break;
	default:
		break;
	}
	return event->role == EVENT_TRIGGER ? tag | TAG_UNRECORDED : tag;
}
