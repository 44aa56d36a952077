/*
 * gaps.h - finds where a loss began. Its record tells only where it ended, on one CPU.
 *
 * Meanwhile a thread may have left a call on that CPU and entered the next, both unrecorded. The exit that another CPU
 * records then seems to belong to the earlier entry, and nothing before the loss's record says otherwise.
 */
#ifndef FASTREAD_TRACE_GAPS_H
#define FASTREAD_TRACE_GAPS_H

#include "base/container/intern.h"
#include "io/read/data_reader.h"

/* Zeroed memory is ready for use. */
struct gaps {
	struct intern cpus; /* if memory runs out, cpus.failed is set */
};

void gaps_free(struct gaps *gaps);

/* Takes each sample and each loss. Returns the time after which that loss began. */
uint64_t gaps_learn(struct gaps *gaps, const struct data_record *record);

#endif
