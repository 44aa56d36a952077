/*
 * thread_counts.h - -s: each thread's total of each event, as READ records.
 */
#ifndef FASTREC_CORE_TARGET_THREAD_COUNTS_H
#define FASTREC_CORE_TARGET_THREAD_COUNTS_H

#include "core/target/event_fds.h"

/*
 * Appends a record for each sampling event, CPU and attached thread. A thread's count includes its descendants'.
 * Returns 0 or -ENOMEM.
 */
int thread_counts_read(const struct event_fds *fds, const struct event_list *events, const struct rings *rings,
		       struct buf *records);

#endif
