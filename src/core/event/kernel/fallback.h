/*
 * fallback.h - the lesser events to try when the kernel refuses one.
 */
#ifndef FASTREC_CORE_EVENT_KERNEL_FALLBACK_H
#define FASTREC_CORE_EVENT_KERNEL_FALLBACK_H

#include "core/event/list.h"

/* Changes *attr, a copy of the event's, to the next thing worth trying after that refusal. False if nothing is. */
bool fallback_next(const struct event_list *list, const struct event *event, struct perf_event_attr *attr, int code);

/* The one fallback that changes neither the name of the event nor the layout of its samples. */
bool fallback_lower_precision(const struct event *event, struct perf_event_attr *attr);

/* Makes the attr that opened the event's own, renames the event to match, and notes what it has given up. */
int fallback_adopt(const struct event_list *list, struct event *event, const struct perf_event_attr *attr,
		   struct error *err);

#endif
