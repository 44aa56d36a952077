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

/* The options for the rate, and for fields that say nothing about a wait, do not apply to it. */
int attr_complete_off_cpu(const struct event_list *list, struct event *event, struct error *err);

/* The sampling events must be complete. */
void attr_complete_tracking(const struct event_list *list, struct event *event);

/* Under :S only one event of a group samples; another without a rate of its own is read along with it. */
void attr_follow_sampler(struct event *member, const struct event *sampler);

/*
 * If one member of a group counts on branches, the branch stacks of all have counters, which sample_parse() can step
 * over only if the attr says so. This sets the bit in those that have fields for it to find behind their branches.
 */
void attr_share_branch_counters(struct event_list *list, size_t leader, size_t end);

/* The registers that -I without names asks for only where an event can give them. */
uint64_t attr_optional_simd_registers(const struct event_options *options);

/* What to open for the event with that attr. The kernel would refuse a dummy some of the fields that it only lists. */
struct perf_event_attr attr_for_kernel(const struct event *event, const struct perf_event_attr *attr);

void attr_set_clock(struct perf_event_attr *attr, const struct event_options *options);

#endif
