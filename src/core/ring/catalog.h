/*
 * catalog.h - which event each id on one CPU belongs to, and the changes to records that depend on it.
 *
 * Threads: one at a time.
 */
#ifndef FASTREC_CORE_RING_CATALOG_H
#define FASTREC_CORE_RING_CATALOG_H

#include "base/map64.h"
#include "core/event/event.h"

/* Zeroed memory, with `events` set, is an empty catalog. */
struct catalog {
	const struct event *events;
	struct map64 indexes; /* id -> index in events */
	struct map64 aliases; /* id of a reopened event -> the id that the files' headers list for it */
	bool wanted;	      /* some record may need catalog_refine() */
};

void catalog_free(struct catalog *catalog);

/* Records with this id will be written with file_id. Returns 0 or -ENOMEM. */
int catalog_add(struct catalog *catalog, uint64_t id, size_t event, uint64_t file_id);

uint64_t catalog_file_id(const struct catalog *catalog, uint64_t id);
bool catalog_is_trigger(const struct catalog *catalog, uint64_t id);

/*
 * Replaces ids by their aliases, and zeroes the part of a stack dump that the kernel left as it found it. Returns
 * the record's tag, without the lane.
 */
uint32_t catalog_refine(const struct catalog *catalog, struct perf_event_header *record);

#endif
