#include "core/budget.h"

#include "io/write/batch_queue.h"
#include "sort/lane.h"

#include <errno.h>
#include <inttypes.h>

#define BATCH_BYTES (1 * MIB)
#define PACKED_BATCH_BYTES (2 * MIB)
#define UNWOUND_BATCH_BYTES (4 * MIB) /* little of it is left, and each finds the worker's caches cold */
#define QUICK_LEVEL 3		      /* above it, a whole batch could take a worker longer than a lane takes to fill */
#define MIN_BATCHES 2
#define SPARE_BATCHES 4
#define SPARE_PACKED_BATCHES 12 /* each leaves so little to write that many are gathered for one write */
#define MAX_WORKERS 24
#define LANE_BYTES (16 * MIB)
#define ALL_LANES_BYTES (1 * GIB)
#define HISTORY_BYTES (32 * MIB)
#define WAIT_STACK_BYTES (64 * MIB)
#define SHARE_OF_MEMORY_LIMIT 4 /* for the buffers; the task table may have as much again */
#define TASK_BYTES 512		/* about, with its place in the table */

/* Each worker has a buffer of a batch's size too. */
static uint64_t batches_memory(const struct budget *budget)
{
	return budget->batch_count * batch_memory_bytes(budget->batch_bytes) +
	       budget->worker_count * budget->batch_bytes;
}

static uint64_t least_for_lanes(size_t lane_count, bool flight)
{
	return (lane_count + flight) * LANE_MIN_BYTES;
}

uint64_t budget_least_bytes(size_t lane_count, bool flight)
{
	const struct budget least = { .batch_bytes = BATCH_MIN_BYTES, .batch_count = MIN_BATCHES, .worker_count = 1 };

	return least_for_lanes(lane_count, flight) + batches_memory(&least);
}

/* Batches get a third at most: first smaller, then fewer ones. */
static void fit(struct budget *budget, const struct budget_needs *needs, uint64_t total_bytes)
{
	const uint64_t share =
		min_u64(total_bytes / 3, total_bytes - least_for_lanes(needs->lane_count, needs->flight));

	while (batches_memory(budget) > share && budget->batch_bytes > BATCH_MIN_BYTES)
		budget->batch_bytes /= 2;
	while (batches_memory(budget) > share && budget->batch_count > MIN_BATCHES)
		budget->worker_count = min_u64(budget->worker_count, --budget->batch_count - 1);

	const uint64_t left_bytes = total_bytes - batches_memory(budget);
	if (needs->flight)
		budget->history_bytes = clamp_u64(left_bytes / 2, LANE_MIN_BYTES,
						  left_bytes - least_for_lanes(needs->lane_count, false));
	budget->lane_bytes = (left_bytes - budget->history_bytes) / needs->lane_count;
}

static uint64_t sum_up(const struct budget *budget, size_t lane_count)
{
	return lane_count * budget->lane_bytes + budget->history_bytes + batches_memory(budget);
}

static uint64_t batch_bytes_for(const struct budget_needs *needs)
{
	if (needs->level > QUICK_LEVEL)
		return BATCH_MIN_BYTES;
	return needs->unwinds ? UNWOUND_BATCH_BYTES : needs->level ? PACKED_BATCH_BYTES : BATCH_BYTES;
}

int budget_plan(struct budget *out, const struct budget_needs *needs, struct error *err)
{
	const size_t workers = min_u64((1 + needs->usable_cpus) / 2, MAX_WORKERS);
	const uint64_t asked_bytes = needs->buffers.total_bytes;
	const uint64_t least_bytes = budget_least_bytes(needs->lane_count, needs->flight);
	const uint64_t share_bytes = needs->buffers.memory_limit_bytes
					     ? needs->buffers.memory_limit_bytes / SHARE_OF_MEMORY_LIMIT
					     : UINT64_MAX;

	*out = (struct budget){
		.lane_bytes = clamp_u64(ALL_LANES_BYTES / needs->lane_count, LANE_MIN_BYTES, LANE_BYTES),
		.history_bytes = needs->flight ? HISTORY_BYTES : 0,
		.batch_bytes = batch_bytes_for(needs),
		.batch_count = 2 * workers + (needs->level ? SPARE_PACKED_BATCHES : SPARE_BATCHES),
		.worker_count = workers,
		.task_limits = TASK_LIMITS_DEFAULT,
	};
	if (asked_bytes && asked_bytes < least_bytes)
		return error_set_kind(err, ERROR_BAD_VALUE, -EINVAL,
				      "a buffer of %" PRIu64
				      " KiB is too small for %zu CPUs; give --buffer-size at least %" PRIu64 "K",
				      asked_bytes / KIB, needs->lane_count, least_bytes / KIB);
	if (asked_bytes || sum_up(out, needs->lane_count) > share_bytes)
		fit(out, needs, asked_bytes ? asked_bytes : max_u64(share_bytes, least_bytes));
	out->total_bytes = sum_up(out, needs->lane_count);
	out->task_limits.mapping_bytes = min_u64(out->task_limits.mapping_bytes, share_bytes / 2);
	out->wait_stack_bytes = min_u64(WAIT_STACK_BYTES, share_bytes / 4);
	out->task_limits.tasks = min_u64(out->task_limits.tasks, share_bytes / 2 / TASK_BYTES);
	return 0;
}
