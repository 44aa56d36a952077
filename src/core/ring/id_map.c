#include "core/ring/id_map.h"

#include "core/ring/ring.h"
#include "core/ring/stack_dump.h"
#include "core/ring/tag.h"
#include "io/format/sample.h"

#include <errno.h>
#include <stdlib.h>

_Static_assert(CPU_LIMIT <= TAG_LANE_MASK + 1, "a tag must have room for every lane");
_Static_assert(EVENT_LIMIT < TAG_EVENT_MASK, "a tag must have room for every event");

void id_map_free(struct id_map *id_map)
{
	map64_free(&id_map->indexes);
	map64_free(&id_map->aliases);
}

static int put(struct map64 *map, uint64_t key, uint64_t number)
{
	struct map64_slot *slot = map64_insert(map, key);

	if (!slot)
		return -ENOMEM;
	slot->number = number;
	return 0;
}

int id_map_add(struct id_map *id_map, uint64_t id, size_t event, uint64_t file_id)
{
	id_map->wanted |= id != file_id || id_map->events[event].role == EVENT_TRIGGER ||
			  id_map->events[event].excluded_pid || id_map->events[event].is_off_cpu ||
			  id_map->events[event].hides_switches ||
			  (id_map->events[event].attr.sample_type & PERF_SAMPLE_STACK_USER);
	if (id != file_id && put(&id_map->aliases, id, file_id) < 0)
		return -ENOMEM;
	return put(&id_map->indexes, id, event);
}

static int put_all(struct map64 *map, const struct map64 *from)
{
	size_t cursor = 0;

	for (const struct map64_slot *slot; (slot = map64_next(from, &cursor));)
		if (put(map, slot->key, slot->number) < 0)
			return -ENOMEM;
	return 0;
}

static void destroy(struct id_map *id_map)
{
	if (id_map)
		id_map_free(id_map);
	free(id_map);
}

int id_handover_give(struct id_handover *handover, const struct id_map *id_map)
{
	struct id_map *copy = malloc(sizeof(*copy));

	if (!copy)
		return -ENOMEM;
	*copy = (struct id_map){ .events = id_map->events, .wanted = id_map->wanted };
	if (put_all(&copy->indexes, &id_map->indexes) < 0 || put_all(&copy->aliases, &id_map->aliases) < 0) {
		destroy(copy);
		return -ENOMEM;
	}
	/* Release, paired with id_handover_take(): the copy is complete. */
	destroy(atomic_exchange_explicit(&handover->next, copy, memory_order_release));
	return 0;
}

const struct id_map *id_handover_take(struct id_handover *handover)
{
	/* Acquire, paired with id_handover_give(). */
	struct id_map *next = atomic_exchange_explicit(&handover->next, NULL, memory_order_acquire);

	if (next) {
		destroy(handover->current);
		handover->current = next;
	}
	return handover->current;
}

void id_handover_free(struct id_handover *handover)
{
	id_handover_take(handover);
	destroy(handover->current);
}

uint64_t id_map_file_id(const struct id_map *id_map, uint64_t id)
{
	const struct map64_slot *alias = map64_find(&id_map->aliases, id);

	return alias ? alias->number : id;
}

bool id_map_is_trigger(const struct id_map *id_map, uint64_t id)
{
	const struct map64_slot *index = map64_find(&id_map->indexes, id);

	return index && id_map->events[index->number].role == EVENT_TRIGGER;
}

static void rename_id(const struct id_map *id_map, uint8_t *field)
{
	store_u64(field, id_map_file_id(id_map, load_u64(field)));
}

bool id_map_find_dump(const struct id_map *id_map, const struct perf_event_header *record, struct sample *out)
{
	const struct map64_slot *index =
		map64_find(&id_map->indexes, load_u64((const uint8_t *)record + SAMPLE_ID_OFFSET));

	return record->type == PERF_RECORD_SAMPLE && index &&
	       sample_parse(&id_map->events[index->number].attr, record, out) && out->stack_size;
}

static void refine_sample(const struct id_map *id_map, const struct perf_event_attr *attr, uint8_t *bytes)
{
	const struct read_layout layout = read_layout_of(attr->read_format);
	struct sample sample;

	if (!sample_parse(attr, (const void *)bytes, &sample))
		return;
	if (sample.stack_size > sample.stack_used)
		stack_dump_copy(NULL, (const void *)bytes, &sample, (void *)bytes);
	for (size_t at = layout.id; layout.id && at < sample.read_size; at += layout.stride)
		rename_id(id_map, bytes + (sample.read_values - bytes) + at);
}

uint32_t id_map_refine(const struct id_map *id_map, struct perf_event_header *record)
{
	uint8_t *bytes = (uint8_t *)record;
	uint8_t *id = bytes + (record->type == PERF_RECORD_SAMPLE ? SAMPLE_ID_OFFSET : record->size - 8);
	const struct map64_slot *index = map64_find(&id_map->indexes, load_u64(id));

	if (!index)
		return 0;

	const struct event *event = &id_map->events[index->number];
	uint32_t tag = (uint32_t)index->number << TAG_EVENT_SHIFT;
	rename_id(id_map, id);
	switch (record->type) {
	case PERF_RECORD_SAMPLE:
		if (event->attr.sample_type & (PERF_SAMPLE_STACK_USER | PERF_SAMPLE_READ))
			refine_sample(id_map, &event->attr, bytes);
		if (event->is_off_cpu)
			return tag | TAG_UNRECORDED;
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
	case PERF_RECORD_SWITCH:
	case PERF_RECORD_SWITCH_CPU_WIDE:
		return event->hides_switches ? tag | TAG_UNRECORDED : tag;
	case PERF_RECORD_THROTTLE:
	case PERF_RECORD_UNTHROTTLE:
		rename_id(id_map, bytes + offsetof(struct record_throttle, id));
		break;
	default:
		break;
	}
	return event->role == EVENT_TRIGGER ? tag | TAG_UNRECORDED : tag;
}
