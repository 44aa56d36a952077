/*
 * placement.h - which CPUs an event is opened on: those of its kind of core, within those that it is confined to.
 */
#ifndef FASTREC_CORE_EVENT_PLACEMENT_H
#define FASTREC_CORE_EVENT_PLACEMENT_H

#include "core/event/source/pmu.h"

/* Gives the event the CPUs of its PMU, if that has any. */
int placement_follow_pmu(struct event *event, const struct pmu *pmu, struct error *err);

/* Confines the event to the core's CPUs, and names it after the core. */
int placement_bind_to_core(const struct pmu *core, const struct lookup *lookup, struct event *event, struct error *err);

/* For a cpu= term: adds a CPU, or a range of them, to those that the event is confined to. */
int placement_add_cpus(struct event *event, const char *text, struct error *err);

/* Applies the event's cpu= terms, once it has them all. Returns LOOKUP_OTHER_CORE if they leave it no CPU. */
int placement_finish(const struct event_list *list, struct event *event, struct error *err);

/* Gives the events from `first` on the CPUs that they have in common. Returns LOOKUP_OTHER_CORE if there is none. */
int placement_share(struct event_list *list, size_t first, struct error *err);

#endif
