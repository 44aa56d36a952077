/*
 * source.h - the places where an event's name is looked up.
 *
 * Each source appends to the list the events that the name stands for, and returns an enum lookup_result or a negative
 * errno. Modifiers are left to the caller, and so are terms unless the source says otherwise.
 */
#ifndef FASTREC_CORE_EVENT_SOURCE_SOURCE_H
#define FASTREC_CORE_EVENT_SOURCE_SOURCE_H

#include "core/event/list.h"
#include "core/event/syntax/spec.h"

enum lookup_result {
	LOOKUP_UNKNOWN, /* ask the next source */
	LOOKUP_FOUND,
	LOOKUP_OTHER_CORE, /* only another kind of core has this event */
};

struct lookup {
	struct event_list *list;
	const struct event_spec *spec;
	const char *name;      /* the spec's, without modifiers */
	const char *modifiers; /* or NULL */
	size_t core;	       /* on a hybrid CPU, the kind of core to find the event for */
	bool per_core;	       /* set by a source: ask again for each other kind of core */
	bool terms_applied;    /* set by a source */
};

int source_builtin(struct lookup *lookup, struct error *err);	 /* cycles, cs, LLC-loads, r1a8 */
int source_breakpoint(struct lookup *lookup, struct error *err); /* mem:0x1000/8:w */
int source_pmu(struct lookup *lookup, struct error *err);	 /* cpu/event=0x3c/ */
int source_pmu_alias(struct lookup *lookup, struct error *err);	 /* mem-loads */
int source_tracepoint(struct lookup *lookup, struct error *err); /* sched:sched_wak* */
int source_vendor(struct lookup *lookup, struct error *err);	 /* inst_retired.any_p */

/* Each sets the type and config that a name stands for, if it knows the name. */
bool builtin_encode(const char *name, struct perf_event_attr *attr);
bool vendor_encode(const char *name, struct perf_event_attr *attr);

/* Whether libpfm4 was there for the build, and is here now. */
bool vendor_names_available(void);

/* Each appends the names that it knows, one a line. */
void builtin_names(struct buf *out);
void pmu_alias_names(const struct event_host *host, struct buf *out);
void tracepoint_names(struct event_host *host, struct buf *out);
void vendor_names(struct buf *out);

/* Sets *err to say why no source knows the name, and what may have been meant. */
int source_refuse_unknown(const struct lookup *lookup, struct error *err);

#endif
