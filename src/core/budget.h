/*
 * budget.h - shares the memory ceiling out among the stages.
 */
#ifndef FASTREC_CORE_BUDGET_H
#define FASTREC_CORE_BUDGET_H

#include "base/error.h"
#include "core/common/settings.h"
#include "task/table.h"

struct budget_needs {
	struct buffer_settings buffers;
	size_t lane_count;
	size_t usable_cpus; /* that the recorder may run on */
	bool flight, unwinds;
	int32_t level; /* zstd's */
};

struct budget {
	size_t lane_bytes;    /* each */
	size_t history_bytes; /* the flight recorder's; 0 without one */
	size_t batch_bytes;   /* of records in each */
	size_t batch_count;
	size_t worker_count;
	uint64_t total_bytes;
	uint64_t wait_stack_bytes; /* for the stacks of waiting threads, with --off-cpu */
	struct task_limits task_limits;
};

/* The smallest ceiling that can be kept. */
uint64_t budget_least_bytes(size_t lane_count, bool flight);

int budget_plan(struct budget *out, const struct budget_needs *needs, struct error *err);

#endif
