/*
 * thread_state.h - the part of a scan that says whether a thread is waiting, and where.
 */
#ifndef FASTREC_TASK_PROC_THREAD_STATE_H
#define FASTREC_TASK_PROC_THREAD_STATE_H

#include "task/proc/text.h"
#include "task/scan.h"

/* Emits a RECORD_THREAD_STATE for the thread that the sink's trailer names. Returns 0 or what the sink returned. */
int thread_state_emit(const struct proc_stat *stat, const struct scan_options *options, struct buf *scratch,
		      const struct record_sink *sink);

#endif
