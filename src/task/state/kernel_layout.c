#include "task/state/kernel_layout.h"

#include "base/container/hash.h"
#include "task/task_records.h"

#include <errno.h>
#include <limits.h>

void kernel_layout_free(struct kernel_layout *layout)
{
	map_set_release(&layout->pool, &layout->text);
	map_set_release(&layout->pool, &layout->modules);
	map_set_release(&layout->pool, &layout->symbols);
	map_store_free(&layout->pool.store);
	map64_free(&layout->places);
	map64_free(&layout->programs);
}

static uint64_t hash_path(const char *path)
{
	return hash_bytes(HASH_START, path, strnlen(path, PATH_MAX - 1));
}

static bool is_in_place(const struct map_set *set, const struct map64_slot *place)
{
	struct task_mapping found;

	return map_set_find(set, place->number, &found) && hash_path(found.path) == place->key;
}

static void forget_lost_places(struct kernel_layout *layout)
{
	/* Backwards, as a removal moves the last slot. */
	for (size_t i = layout->places.count; i-- > 0;) {
		const struct map64_slot *place = &layout->places.slots[i];

		if (!is_in_place(layout->modules, place) && !is_in_place(layout->text, place))
			map64_remove(&layout->places, place->key);
	}
}

/* Drops what the path has mapped so far, and notes where it is about to be. */
static int move_place(struct kernel_layout *layout, struct map_set **set, const struct map_description *map)
{
	/* The two sets then hold half of the places at most. */
	if (layout->places.count / 4 >= layout->pool.set_limit)
		forget_lost_places(layout);

	struct map64_slot *place = map64_insert(&layout->places, hash_path(map->path));
	if (!place || (is_in_place(*set, place) && map_set_remove_at(&layout->pool, set, place->number) < 0))
		return -ENOMEM;
	place->number = map->start;
	return 0;
}

int kernel_layout_apply(struct kernel_layout *layout, const struct perf_event_header *record)
{
	struct map_description map;

	if (!map_describe(record, &map))
		return 0;
	if (record->type == PERF_RECORD_KSYMBOL) {
		const struct record_ksymbol *symbol = (const void *)record;

		if (symbol->flags & PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER)
			return map_set_remove_at(&layout->pool, &layout->symbols, map.start);
		return map_set_add(&layout->pool, &layout->symbols, &map, MAP_KEEP_START);
	}

	/* A module that is loaded again has left its old place. The entry trampoline has a place for each CPU. */
	struct map_set **set = is_kernel_text(map.path) ? &layout->text : &layout->modules;
	const bool has_one_place = map.path[0] == '/' || map.path[0] == '[';
	const int rc = has_one_place ? move_place(layout, set, &map) : 0;
	return rc < 0 ? rc : map_set_add(&layout->pool, set, &map, MAP_KEEP_START);
}

int kernel_layout_apply_program(struct kernel_layout *layout, const struct perf_event_header *record)
{
	const struct record_bpf_event *event = (const void *)record;

	if (record->size < sizeof(*event) || !event->id)
		return 0;
	if (event->type != PERF_BPF_EVENT_PROG_LOAD) {
		map64_remove(&layout->programs, event->id);
		return 0;
	}

	struct map64_slot *slot = map64_insert(&layout->programs, event->id);
	if (!slot)
		return -ENOMEM;
	slot->number = event->tag;
	return 0;
}

/* perf ties a program's symbols to its entry in BPF_PROG_INFO on meeting this record, so it follows them. */
static int emit_programs(const struct map64 *programs, const struct record_sink *sink)
{
	size_t cursor = 0;
	int rc = 0;

	for (const struct map64_slot *slot; rc == 0 && (slot = map64_next(programs, &cursor));) {
		const struct record_bpf_event event = { .header.type = PERF_RECORD_BPF_EVENT,
							.type = PERF_BPF_EVENT_PROG_LOAD,
							.id = (uint32_t)slot->key,
							.tag = slot->number };

		rc = record_emit(sink, &event.header, sizeof(event), NULL);
	}
	return rc;
}

bool kernel_layout_find(const struct kernel_layout *layout, uint64_t address, struct task_mapping *out)
{
	return map_set_find(layout->symbols, address, out) || map_set_find(layout->modules, address, out) ||
	       map_set_find(layout->text, address, out);
}

int kernel_layout_emit(const struct kernel_layout *layout, const struct record_sink *sink)
{
	int rc = map_set_emit(layout->text, KERNEL_PID, 0, sink);

	if (rc == 0)
		rc = map_set_emit(layout->modules, KERNEL_PID, 0, sink);
	if (rc == 0)
		rc = map_set_emit(layout->symbols, KERNEL_PID, 0, sink);
	return rc ? rc : emit_programs(&layout->programs, sink);
}
