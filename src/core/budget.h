/*
 * budget.h - shares the memory ceiling out among the stages.
 */
#ifndef FASTREC_CORE_BUDGET_H
#define FASTREC_CORE_BUDGET_H

#include "base/error.h"
#include "base/util.h"

#include <stdbool.h>

#define BUDGET_LANE_BYTES (16 * MIB) /* by default, what a lane has or may grow to */

struct budget {
	size_t lane_bytes;    /* each */
	size_t pool_bytes;    /* for the lanes that need more; it may be 0 */
	size_t history_bytes; /* the flight recorder's; 0 without one */
	size_t chunk_bytes;   /* each; a chunk has a second buffer of this size for its compressed form */
	size_t chunk_count;
	size_t worker_count;
	uint64_t total_bytes;
};

/* total_bytes is 0 for the default. usable_cpus is how many the recorder may run on. */
int budget_plan(struct budget *out, uint64_t total_bytes, size_t lane_count, size_t usable_cpus, bool flight,
		struct error *err);

#endif
