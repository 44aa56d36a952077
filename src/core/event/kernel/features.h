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

#endif
