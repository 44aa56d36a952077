/*
 * attr.h - what the options and an event's own terms make of its perf_event_attr.
 */
#ifndef FASTREC_CORE_EVENT_KERNEL_ATTR_H
#define FASTREC_CORE_EVENT_KERNEL_ATTR_H

#include "core/event/list.h"

/* Both read the list's options, whose frequency must be within the kernel's limit. */
int attr_complete_sampling(const struct event_list *list, struct event *event, uint64_t top_frequency,
			   struct error *err);
void attr_complete_trigger(const struct event_list *list, struct event *event, uint64_t top_frequency);

/* The sampling events must be complete. */
void attr_complete_tracking(const struct event_list *list, struct event *event);

/* Under :S only the leader samples; a member without a rate of its own is read along with it. */
void attr_follow_leader(struct event *member, const struct event *leader);

void attr_set_clock(struct perf_event_attr *attr, const struct event_options *options);

#endif
