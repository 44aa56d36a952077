#include "core/budget.h"

#include "io/write/writer.h"
#include "sort/lane.h"

#include <errno.h>
#include <inttypes.h>

#define CHUNK_BYTES (1 * MIB)
#define MIN_CHUNKS 3 /* one filling, one compressing, one being written */
#define MAX_WORKERS 24
#define DEFAULT_LANES_BYTES (1 * GIB) /* on large hosts each lane gets less, and the busy ones draw on a pool */
#define POOL_BYTES (DEFAULT_LANES_BYTES / 8)
#define DEFAULT_HISTORY_BYTES (32 * MIB)

static uint64_t chunk_memory(const struct budget *budget)
{
	return (uint64_t)2 * budget->chunk_count * budget->chunk_bytes;
}

/* Chunks get a third at most: first fewer, then smaller ones. */
static void shrink_chunks(struct budget *budget, uint64_t total_bytes, uint64_t others_need_bytes)
{
	const uint64_t share = min_u64(total_bytes / 3, total_bytes - others_need_bytes);

	while (chunk_memory(budget) > share && budget->chunk_count > MIN_CHUNKS)
		budget->chunk_count--;
	while (chunk_memory(budget) > share && budget->chunk_bytes > WRITER_MIN_CHUNK_BYTES)
		budget->chunk_bytes /= 2;
	budget->worker_count = min_u64(budget->worker_count, budget->chunk_count - 1);
}

int budget_plan(struct budget *out, uint64_t total_bytes, size_t lane_count, size_t usable_cpus, bool flight,
		struct error *err)
{
	const size_t workers = clamp_u64(1 + usable_cpus / 2, 1, MAX_WORKERS);
	const uint64_t lanes_need_bytes = lane_count * LANE_MIN_BYTES;
	const uint64_t others_need_bytes = lanes_need_bytes + (flight ? LANE_MIN_BYTES : 0);
	const uint64_t least_bytes = others_need_bytes + 2 * WRITER_MIN_CHUNK_BYTES * MIN_CHUNKS;
	const bool pools = !total_bytes && lane_count > DEFAULT_LANES_BYTES / BUDGET_LANE_BYTES &&
			   lanes_need_bytes <= DEFAULT_LANES_BYTES - POOL_BYTES;
	const uint64_t pool_bytes = pools ? POOL_BYTES : 0;

	*out = (struct budget){
		.lane_bytes =
			clamp_u64((DEFAULT_LANES_BYTES - pool_bytes) / lane_count, LANE_MIN_BYTES, BUDGET_LANE_BYTES),
		.pool_bytes = pool_bytes,
		.history_bytes = flight ? DEFAULT_HISTORY_BYTES : 0,
		.chunk_bytes = CHUNK_BYTES,
		.chunk_count = 2 * workers + 4,
		.worker_count = workers,
	};
	if (total_bytes && total_bytes < least_bytes)
		return error_set_kind(err, ERROR_BAD_VALUE, -EINVAL,
				      "a buffer of %" PRIu64
				      " KiB is too small for %zu CPUs; give --buffer-size at least %" PRIu64 "K",
				      total_bytes / KIB, lane_count, least_bytes / KIB);
	if (total_bytes) {
		shrink_chunks(out, total_bytes, others_need_bytes);

		const uint64_t left_bytes = total_bytes - chunk_memory(out);
		if (flight)
			out->history_bytes = clamp_u64(left_bytes / 2, LANE_MIN_BYTES, left_bytes - lanes_need_bytes);
		out->lane_bytes = (left_bytes - out->history_bytes) / lane_count;
	}
	out->total_bytes = lane_count * out->lane_bytes + out->pool_bytes + out->history_bytes + chunk_memory(out);
	return 0;
}
