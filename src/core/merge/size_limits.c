#include "core/merge/size_limits.h"

#include <inttypes.h>

#define SMALLEST_BATCH_BYTES (4 * KIB)

static bool reached(uint64_t size, uint64_t limit)
{
	return limit && size >= limit;
}

/* A limit that the synthesized records all but use up would give a flood of files with hardly a sample in them. */
static uint64_t workable_limit(struct size_limits *limits, uint64_t limit, uint64_t used)
{
	if (!limit || used <= limit - limit / 8)
		return limit;
	if (!limits->warned)
		notify(limits->notifier, NOTE_WARNING,
		       "each file needs %" PRIu64
		       " KiB to describe its events and tasks, so files will exceed the %" PRIu64
		       " KiB asked for; rotate at a larger size",
		       used / KIB, limit / KIB);
	limits->warned = true;
	return used + max_u64(limit / 2, SMALLEST_BATCH_BYTES);
}

static uint64_t keep_room(uint64_t limit, uint64_t used, uint64_t closing_bytes)
{
	return limit - min_u64(closing_bytes, sub_or_zero(limit, used) / 8 * 7);
}

void size_limits_begin_file(struct size_limits *limits, struct batcher *batcher, uint64_t raw_bytes)
{
	const uint64_t file_bytes = batcher_sizes(batcher, false).file_bytes;

	limits->opening_bytes = raw_bytes;
	limits->excess_bytes = 0;
	limits->raw_limit = workable_limit(limits, limits->raw_bytes, raw_bytes);
	limits->raw_limit = keep_room(limits->raw_limit, raw_bytes, limits->closing_raw_bytes);
	limits->file_limit = workable_limit(limits, limits->file_bytes, file_bytes);
	limits->file_limit = keep_room(limits->file_limit, file_bytes, limits->closing_bytes);
}

void size_limits_begin_closing(struct size_limits *limits, struct batcher *batcher, uint64_t raw_bytes)
{
	const struct output_sizes sizes = batcher_sizes(batcher, limits->file_bytes || limits->raw_bytes);

	limits->closing_bytes = sizes.file_bytes;
	limits->closing_raw_bytes = raw_bytes - sizes.dropped_bytes;
}

void size_limits_end_closing(struct size_limits *limits, struct batcher *batcher, uint64_t raw_bytes)
{
	const struct output_sizes sizes = batcher_sizes(batcher, limits->file_bytes || limits->raw_bytes);

	limits->closing_bytes = sub_or_zero(sizes.file_bytes, limits->closing_bytes);
	limits->closing_raw_bytes = sub_or_zero(raw_bytes - sizes.dropped_bytes, limits->closing_raw_bytes);
}

/* Batches shrink as a limit comes near, so that it is overshot by an eighth at most. */
static uint64_t room_below(uint64_t limit, uint64_t size)
{
	if (!limit)
		return UINT64_MAX;
	return size >= limit ? 0 : max_u64(limit - size, max_u64(limit / 8, SMALLEST_BATCH_BYTES));
}

struct size_verdict size_limits_judge(struct size_limits *limits, struct batcher *batcher, uint64_t raw_bytes,
				      size_t record_bytes)
{
	struct output_sizes sizes = batcher_sizes(batcher, false);

	if (reached(sizes.file_bytes, limits->file_limit) || reached(sizes.run_bytes, limits->run_bytes) ||
	    reached(raw_bytes - sizes.dropped_bytes + record_bytes - 1, limits->raw_limit))
		sizes = batcher_sizes(batcher, true);
	raw_bytes -= sizes.dropped_bytes;

	const bool is_full =
		raw_bytes > limits->opening_bytes && (reached(sizes.file_bytes, limits->file_limit) ||
						      reached(raw_bytes + record_bytes - 1, limits->raw_limit));
	uint64_t room = min_u64(room_below(limits->file_limit, sizes.file_bytes),
				room_below(limits->run_bytes, sizes.run_bytes));
	if (limits->raw_limit)
		room = min_u64(room, sub_or_zero(limits->raw_limit, raw_bytes));
	/* While records of one time keep a full file open, its batches double, or each record would be a write. */
	room = clamp_u64(max_u64(room, limits->excess_bytes), record_bytes, limits->batch_bytes);
	limits->excess_bytes += is_full ? room : 0;
	return (struct size_verdict){ reached(sizes.run_bytes, limits->run_bytes), is_full, room };
}
