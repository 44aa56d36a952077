/*
 * ratio.h - the term ratio-to-prev, which sets up Intel's automatic counter reload for two members of a group.
 */
#ifndef FASTREC_CORE_EVENT_KERNEL_RATIO_H
#define FASTREC_CORE_EVENT_KERNEL_RATIO_H

#include "core/event/list.h"

/* Gives each member that has the term, and the one before it, a period and an acr_mask. Their attrs are incomplete. */
int ratio_apply(struct event_list *list, size_t leader, struct error *err);

#endif
