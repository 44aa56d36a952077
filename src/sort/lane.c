#include "sort/lane.h"

#include "base/arena.h"

#include <errno.h>
#include <stdlib.h>

#define REWIND_BYTES (4 * KIB)

_Static_assert(LANE_SEGMENT_BYTES / 8 <= UINT16_MAX, "an entry must reach across its segment");

struct lane_segment {
	uint8_t *start;
	bool touched; /* all of it */

	/* The producer fills these in when it leaves the segment, before it publishes anything beyond it. */
	uint32_t entries;
	uint32_t next;
};

static uint8_t *segment_start(const struct lane *lane, uint32_t segment)
{
	return lane->segments[segment].start;
}

static struct lane_entry *segment_end(const struct lane *lane, uint32_t segment)
{
	return (void *)(segment_start(lane, segment) + LANE_SEGMENT_BYTES);
}

static void write_to_segment(struct lane *lane, uint32_t segment)
{
	lane->write_segment = segment;
	lane->room = (struct lane_room){ segment_start(lane, segment), segment_end(lane, segment) };
}

static uint32_t entries_written(const struct lane *lane)
{
	return (uint32_t)(segment_end(lane, lane->write_segment) - lane->room.entry);
}

static size_t memory_size(const struct lane *lane)
{
	return (size_t)lane->own_count * LANE_SEGMENT_BYTES;
}

static uint32_t count_segments(size_t size_bytes)
{
	return (uint32_t)(clamp_u64(size_bytes, LANE_MIN_BYTES, 1024 * GIB) / LANE_SEGMENT_BYTES);
}

int lane_create(struct lane **out, size_t size_bytes)
{
	return lane_create_growing(out, size_bytes, size_bytes, NULL);
}

int lane_create_growing(struct lane **out, size_t size_bytes, size_t most_bytes, struct pool *pool)
{
	const uint32_t count = count_segments(size_bytes);
	const uint32_t most = pool ? count_segments(max_u64(most_bytes, size_bytes)) : count;
	struct lane *lane = aligned_alloc(CACHE_LINE, sizeof(*lane));

	if (!lane)
		return -ENOMEM;
	*lane = (struct lane){ .pool = pool,
			       .own_count = count,
			       .most_count = most,
			       .reserve_count = (count + 7) / 8,
			       .segment_count = count };
	lane->segments = calloc(most, sizeof(*lane->segments));
	lane->returned = calloc(most, sizeof(*lane->returned));
	lane->spare = calloc(most, sizeof(*lane->spare));
	lane->memory = arena_reserve(memory_size(lane));
	if (!lane->segments || !lane->returned || !lane->spare || !lane->memory) {
		lane_destroy(lane);
		return -ENOMEM;
	}

	for (uint32_t segment = 0; segment < count; segment++)
		lane->segments[segment].start = lane->memory + (size_t)segment * LANE_SEGMENT_BYTES;
	for (uint32_t segment = count - 1; segment > 0; segment--)
		lane->spare[lane->spare_count++] = segment;
	write_to_segment(lane, 0);
	lane->popped = lane->newest = segment_end(lane, 0);
	*out = lane;
	return 0;
}

void lane_destroy(struct lane *lane)
{
	if (!lane)
		return;
	arena_release(lane->memory, memory_size(lane));
	free(lane->segments);
	free(lane->returned);
	free(lane->spare);
	free(lane);
}

static void collect_returned(struct lane *lane)
{
	/* Acquire, paired with lane_release(): the consumer is done with these segments, and their numbers are set. */
	const uint64_t released = atomic_load_explicit(&lane->released, memory_order_acquire);

	for (; lane->collected < released; lane->collected++)
		lane->spare[lane->spare_count++] = lane->returned[lane->collected % lane->most_count];
}

static uint32_t load_segment_count(struct lane *lane)
{
	/* Relaxed, with grow() as the partner: to the consumer it is only a figure. */
	return atomic_load_explicit(&lane->segment_count, memory_order_relaxed);
}

static void grow(struct lane *lane)
{
	const uint32_t segment = load_segment_count(lane);
	uint8_t *start = segment < lane->most_count ? pool_take(lane->pool) : NULL;

	if (!start)
		return;
	lane->segments[segment].start = start;
	lane->spare[lane->spare_count++] = segment;
	atomic_store_explicit(&lane->segment_count, segment + 1, memory_order_relaxed); /* see load_segment_count() */
}

bool lane_is_down_to_reserve(struct lane *lane)
{
	collect_returned(lane);
	if (lane->spare_count <= lane->reserve_count)
		grow(lane);
	return lane->spare_count <= lane->reserve_count;
}

static bool open_segment(struct lane *lane, bool use_reserve)
{
	if (lane_is_down_to_reserve(lane) && (!use_reserve || !lane->spare_count))
		return false;

	const uint32_t next = lane->spare[--lane->spare_count];
	lane->segments[lane->write_segment].entries = entries_written(lane);
	lane->segments[lane->write_segment].next = next;
	lane->opened++;
	write_to_segment(lane, next);
	return true;
}

/* A lane that has filled one segment is likely to fill the next. */
bool lane_open_segment(struct lane *lane, bool use_reserve)
{
	if (!open_segment(lane, use_reserve))
		return false;

	struct lane_segment *segment = &lane->segments[lane->write_segment];
	if (!segment->touched)
		arena_touch(segment->start, LANE_SEGMENT_BYTES);
	segment->touched = true;
	return true;
}

struct lane_mark lane_mark(const struct lane *lane)
{
	return (struct lane_mark){ lane->room, lane->write_segment };
}

void lane_retract(struct lane *lane, struct lane_mark mark)
{
	for (uint32_t segment = mark.segment; segment != lane->write_segment; lane->opened--)
		segment = lane->spare[lane->spare_count++] = lane->segments[segment].next;
	lane->write_segment = mark.segment;
	lane->room = mark.room;
}

void lane_rewind(struct lane *lane)
{
	collect_returned(lane);
	if (lane->collected == lane->opened &&
	    lane->room.bytes >= segment_start(lane, lane->write_segment) + REWIND_BYTES)
		open_segment(lane, false);
}

void lane_publish(struct lane *lane, uint64_t watermark_ns)
{
	const uint64_t position = lane->opened * LANE_SEGMENT_BYTES + entries_written(lane);

	/* Release, paired with load_published(): the entries and the links between their segments are complete. */
	atomic_store_explicit(&lane->published, position, memory_order_release);
	/* Relaxed: only this thread stores it. Then release, paired with lane_watermark(): whoever sees this time also
	 * sees the records published before it. */
	if (watermark_ns > atomic_load_explicit(&lane->watermark_ns, memory_order_relaxed))
		atomic_store_explicit(&lane->watermark_ns, watermark_ns, memory_order_release);
}

uint64_t lane_watermark(struct lane *lane)
{
	/* Acquire, paired with lane_publish(). */
	return atomic_load_explicit(&lane->watermark_ns, memory_order_acquire);
}

static uint64_t load_published(struct lane *lane)
{
	/* Acquire, paired with lane_publish(). */
	return atomic_load_explicit(&lane->published, memory_order_acquire);
}

bool lane_refill(struct lane *lane)
{
	const uint64_t published = load_published(lane);

	while (lane->finished < published / LANE_SEGMENT_BYTES) {
		const struct lane_segment segment = lane->segments[lane->read_segment];

		lane->newest = segment_end(lane, lane->read_segment) - segment.entries;
		if (lane->popped != lane->newest)
			return true;
		lane->returned[lane->finished++ % lane->most_count] = lane->read_segment;
		lane->read_segment = segment.next;
		lane->popped = segment_end(lane, segment.next);
	}
	lane->newest = segment_end(lane, lane->read_segment) - published % LANE_SEGMENT_BYTES;
	return lane->popped != lane->newest;
}

void lane_release(struct lane *lane)
{
	/* Relaxed: only this thread stores it. Then release, paired with collect_returned(): our reads of these
	 * segments come before the producer's next writes. */
	if (atomic_load_explicit(&lane->released, memory_order_relaxed) != lane->finished)
		atomic_store_explicit(&lane->released, lane->finished, memory_order_release);
}

size_t lane_backlog(struct lane *lane)
{
	return (load_published(lane) / LANE_SEGMENT_BYTES - lane->finished) * LANE_SEGMENT_BYTES;
}

size_t lane_capacity(struct lane *lane)
{
	const size_t count = load_segment_count(lane) + (lane->pool ? pool_blocks_left(lane->pool) : 0);

	return (min_u64(count, lane->most_count) - lane->reserve_count - 1) * LANE_SEGMENT_BYTES;
}
