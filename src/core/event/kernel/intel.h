/*
 * intel.h - the rules that Linux has for some events of Intel's processors.
 */
#ifndef FASTREC_CORE_EVENT_KERNEL_INTEL_H
#define FASTREC_CORE_EVENT_KERNEL_INTEL_H

#include "core/event/list.h"

/* Whether it is topdown-retiring or its like. Those cannot sample, and need a leader `slots` that does not either. */
bool intel_is_topdown_metric(const struct event_host *host, const struct perf_event_attr *attr);

/*
 * For the group from `first` to the end of the list, if it has a topdown metric: adds a slots event at its front if it
 * has none, and else moves that there if may_reorder.
 */
int intel_put_slots_first(struct event_list *list, size_t first, bool may_reorder, struct error *err);

/* The index of the event that samples for a group with :S. It is the leader, unless that is one that cannot. */
size_t intel_choose_sampler(const struct event_list *list, size_t leader);

#endif
