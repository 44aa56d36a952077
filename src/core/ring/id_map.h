/*
 * id_map.h - which event each id on one CPU belongs to, and the changes to records that depend on it.
 *
 * Threads: one at a time for each id_map. An id_handover passes copies from any one thread to the reader.
 */
#ifndef FASTREC_CORE_RING_ID_MAP_H
#define FASTREC_CORE_RING_ID_MAP_H

#include "base/container/map64.h"
#include "core/event/event.h"
#include "io/format/sample.h"

#include <stdatomic.h>

/* Zeroed memory, with `events` set, is an empty id_map. */
struct id_map {
	const struct event *events;
	struct map64 indexes; /* id -> index in events */
	struct map64 aliases; /* id of a reopened event -> the id that the files' headers list for it */
	bool wanted;	      /* some record may need id_map_refine() */
};

void id_map_free(struct id_map *id_map);

/* Zeroed memory has no map yet. */
struct id_handover {
	struct id_map *current; /* the reader's */
	_Atomic(struct id_map *) next;
};

/* Makes a copy of the map the reader's next. Call it before any event that it adds is enabled. Returns 0 or -ENOMEM. */
int id_handover_give(struct id_handover *handover, const struct id_map *id_map);

/* The reader's map. Call it after loading a ring's head, and it knows every id up to there. */
const struct id_map *id_handover_take(struct id_handover *handover);

void id_handover_free(struct id_handover *handover);

/* Records with this id will be written with file_id. Returns 0 or -ENOMEM. */
int id_map_add(struct id_map *id_map, uint64_t id, size_t event, uint64_t file_id);

uint64_t id_map_file_id(const struct id_map *id_map, uint64_t id);
bool id_map_is_trigger(const struct id_map *id_map, uint64_t id);

/* Returns whether it is a sample with a stack dump, which *out then describes. */
bool id_map_find_dump(const struct id_map *id_map, const struct perf_event_header *record, struct sample *out);

/*
 * Replaces ids by their aliases, and cuts a stack dump to the part that the kernel filled, which shortens the record.
 * Returns the record's tag, without the lane.
 */
uint32_t id_map_refine(const struct id_map *id_map, struct perf_event_header *record);

#endif
