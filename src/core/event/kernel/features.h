/*
 * features.h - the parts of an attr that kernels from Linux 5.4 on may lack.
 */
#ifndef FASTREC_CORE_EVENT_KERNEL_FEATURES_H
#define FASTREC_CORE_EVENT_KERNEL_FEATURES_H

#include "core/event/list.h"

/*
 * Asks the kernel about each feature that the list uses, and takes those that it does not know from every event. It
 * asks only once for a list. Returns true if anything was dropped.
 */
bool features_drop_unknown(struct event_list *list);

/* Asks the kernel whether an event whose samples hold its count can be inherited, as from Linux 6.12 on. */
bool features_can_inherit_reading(const struct event_host *host);

#endif
