/*
 * map_term.h - the terms of a BPF object: map:NAME.value[INDICES]=NUMBER and map:NAME.event[INDICES]=EVENT.
 */
#ifndef FASTREC_CORE_EVENT_BPF_MAP_TERM_H
#define FASTREC_CORE_EVENT_BPF_MAP_TERM_H

#include "core/event/list.h"
#include "core/event/syntax/spec.h"

#define MAP_NAME_LIMIT 256

struct index_range {
	uint32_t first, last;
};

struct map_term {
	char map[MAP_NAME_LIMIT];
	char event[MAP_NAME_LIMIT]; /* empty if it sets a value */
	uint64_t value;
	struct index_range ranges[EVENT_TERM_LIMIT];
	size_t range_count; /* 0 for every index */
};

int map_term_parse(const struct event_term *term, struct map_term *out, struct error *err);

bool map_term_covers(const struct map_term *term, uint32_t index);

/* The highest index that it names; 0 if it names none. */
uint32_t map_term_last_index(const struct map_term *term);

#endif
