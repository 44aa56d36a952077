/*
 * intel.h - the rules that Linux has for some events of Intel's processors.
 */
#ifndef FASTREC_CORE_EVENT_KERNEL_INTEL_H
#define FASTREC_CORE_EVENT_KERNEL_INTEL_H

#include "core/event/list.h"

/* Whether it is topdown-retiring or its like, which can only be read, in a group led by a slots that does not sample.
 */
bool intel_is_topdown_metric(const struct event_host *host, const struct perf_event_attr *attr);

/* If the events from `first` on include a topdown metric, moves their slots event to the front, unless one has :X. */
void intel_put_slots_first(struct event_list *list, size_t first);

/* The index of the event that samples for a group with :S. It is the leader, unless that is one that cannot. */
size_t intel_choose_sampler(const struct event_list *list, size_t leader);

#endif
