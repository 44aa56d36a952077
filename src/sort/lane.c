#include "sort/lane.h"

#include "base/container/arena.h"

#include <errno.h>
#include <stdlib.h>

#define REWIND_BYTES (4 * KIB)

_Static_assert(LANE_SEGMENT_BYTES / 8 <= UINT16_MAX, "an entry must reach across its segment");

struct lane_segment {
	bool touched; /* all of it */

	/* The producer fills these in when it leaves the segment, before it publishes anything beyond it. */
	uint32_t entries;
	uint32_t next;
};

static uint8_t *segment_start(const struct lane *lane, uint32_t segment)
{
	return lane->memory + (size_t)segment * LANE_SEGMENT_BYTES;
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
	return (size_t)lane->segment_count * LANE_SEGMENT_BYTES;
}

int lane_create(struct lane **out, size_t size_bytes)
{
	const uint32_t count = (uint32_t)(clamp_u64(size_bytes, LANE_MIN_BYTES, 1024 * GIB) / LANE_SEGMENT_BYTES);
	struct lane *lane = aligned_alloc(CACHE_LINE, sizeof(*lane));

	if (!lane)
		return -ENOMEM;
	*lane = (struct lane){ .segment_count = count, .reserve_count = (count + 7) / 8 };
	lane->segments = calloc(count, sizeof(*lane->segments));
	lane->returned = calloc(count, sizeof(*lane->returned));
	lane->spare = calloc(count, sizeof(*lane->spare));
	lane->memory = arena_reserve(memory_size(lane));
	if (!lane->segments || !lane->returned || !lane->spare || !lane->memory) {
		lane_destroy(lane);
		return -ENOMEM;
	}

	for (uint32_t segment = count - 1; segment > 0; segment--)
		lane->spare[lane->spare_count++] = segment;
	write_to_segment(lane, 0);
	lane->read.popped = lane->read.newest = segment_end(lane, 0);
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
	/* Acquire, paired with lane_release_up_to(): the consumer is done with these segments, and their numbers are
	 * set. */
	const uint64_t released = atomic_load_explicit(&lane->released, memory_order_acquire);

	for (; lane->collected < released; lane->collected++)
		lane->spare[lane->spare_count++] = lane->returned[lane->collected % lane->segment_count];
}

bool lane_is_down_to_reserve(struct lane *lane)
{
	collect_returned(lane);
	return lane->spare_count <= lane->reserve_count;
}

bool lane_trim(struct lane *lane)
{
	bool has_more = false;

	/* `spare` is a stack, so its lowest least_spare places have lain there all the time. */
	for (uint32_t place = 0; place < lane->least_spare; place++) {
		struct lane_segment *segment = &lane->segments[lane->spare[place]];

		if (segment->touched)
			arena_discard(segment_start(lane, lane->spare[place]), LANE_SEGMENT_BYTES);
		segment->touched = false;
	}
	collect_returned(lane);
	lane->least_spare = lane->spare_count;
	for (uint32_t place = 0; place < lane->spare_count; place++)
		has_more |= lane->segments[lane->spare[place]].touched;
	return has_more || lane->opened > lane->collected + 1;
}

static bool open_segment(struct lane *lane, bool use_reserve)
{
	if (lane_is_down_to_reserve(lane) && (!use_reserve || !lane->spare_count))
		return false;

	const uint32_t next = lane->spare[--lane->spare_count];
	lane->least_spare = (uint32_t)min_u64(lane->least_spare, lane->spare_count);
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
		arena_touch(lane->room.bytes, LANE_SEGMENT_BYTES);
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

	while (lane->read.finished < published / LANE_SEGMENT_BYTES) {
		const struct lane_segment *segment = &lane->segments[lane->read.segment];

		lane->read.newest = segment_end(lane, lane->read.segment) - segment->entries;
		if (lane->read.popped != lane->read.newest)
			return true;
		lane->returned[lane->read.finished++ % lane->segment_count] = lane->read.segment;
		lane->read.segment = segment->next;
		lane->read.popped = segment_end(lane, segment->next);
	}
	lane->read.newest = segment_end(lane, lane->read.segment) - published % LANE_SEGMENT_BYTES;
	return lane->read.popped != lane->read.newest;
}

static uint64_t own_released(struct lane *lane)
{
	/* Relaxed: only the consumer stores it, and this is the consumer. */
	return atomic_load_explicit(&lane->released, memory_order_relaxed);
}

void lane_release_up_to(struct lane *lane, uint64_t popped)
{
	/* Release, paired with collect_returned(): all reads of these segments precede the producer's next writes. */
	if (own_released(lane) < popped)
		atomic_store_explicit(&lane->released, popped, memory_order_release);
}

void lane_release(struct lane *lane)
{
	lane_release_up_to(lane, lane->read.finished);
}

size_t lane_backlog(struct lane *lane)
{
	return (load_published(lane) / LANE_SEGMENT_BYTES - lane->read.finished) * LANE_SEGMENT_BYTES;
}

size_t lane_held(struct lane *lane)
{
	return (load_published(lane) / LANE_SEGMENT_BYTES - own_released(lane)) * LANE_SEGMENT_BYTES;
}

size_t lane_capacity(const struct lane *lane)
{
	return (size_t)(lane->segment_count - lane->reserve_count - 1) * LANE_SEGMENT_BYTES;
}
