/*
 * maps.h - what goes into the maps of one BPF object: numbers, and the events that take its output.
 */
#ifndef FASTREC_CORE_EVENT_BPF_MAPS_H
#define FASTREC_CORE_EVENT_BPF_MAPS_H

#include "core/event/list.h"
#include "core/event/syntax/spec.h"

struct bpf_object;

struct object_maps {
	struct bpf_object *object;
	char *path;
	struct buf settings; /* private; the caller frees it */
};

/* Checks a term against the object's maps, and keeps it. */
int maps_add_term(struct object_maps *maps, const struct event_term *term, struct error *err);

/* Before loading: finds the event of each output map, and adds one to the list for a map that no term names. */
int maps_choose_events(struct object_maps *maps, struct event_list *list, struct error *err);

/* After loading. */
int maps_store_values(const struct object_maps *maps, struct error *err);
int maps_store_descriptor(const struct object_maps *maps, const struct event *event, uint32_t cpu, int fd,
			  struct error *err);

#endif
