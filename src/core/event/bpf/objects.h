/*
 * objects.h - the BPF objects named with -e, from their files to attached programs.
 */
#ifndef FASTREC_CORE_EVENT_BPF_OBJECTS_H
#define FASTREC_CORE_EVENT_BPF_OBJECTS_H

#include "core/event/list.h"
#include "core/event/syntax/spec.h"

/* Reads an object and checks its map terms. Nothing reaches the kernel yet. */
int bpf_objects_add(struct event_list *list, const struct event_spec *spec, struct error *err);

/* Gives each output map an event, adding those that are missing, then loads the objects and fills their maps. */
int bpf_objects_load(struct event_list *list, struct error *err);

/* Puts an output event's descriptor for one CPU in the maps that lead to it. */
int bpf_objects_connect(struct event_list *list, const struct event *event, uint32_t cpu, int fd, struct error *err);

void bpf_objects_destroy(struct bpf_objects *objects); /* NULL is fine. */

#endif
