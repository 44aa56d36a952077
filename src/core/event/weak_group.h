/*
 * weak_group.h - groups with :W, whose events are recorded apart if the kernel does not take them together.
 */
#ifndef FASTREC_CORE_EVENT_WEAK_GROUP_H
#define FASTREC_CORE_EVENT_WEAK_GROUP_H

#include "core/event/list.h"

/* Whether a member of the group, other than its leader, has :W. */
bool weak_group_is(const struct event_list *list, size_t leader);

/* Opens and closes the group, whose attrs are complete. Any refusal but that of a weak member counts as fitting. */
bool weak_group_fits(struct event_list *list, size_t leader);

/* Makes each member lead itself, except those that Intel's PMU takes only behind this leader. Attrs are incomplete. */
void weak_group_split(struct event_list *list, size_t leader);

#endif
