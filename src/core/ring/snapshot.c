#include "core/ring/snapshot.h"

#include "base/container/arena.h"
#include "base/threads/thread.h"
#include "core/ring/tag.h"

#include <assert.h>
#include <errno.h>

int snapshot_init(struct snapshot *snapshot, const struct ring *ring, uint32_t lane_index, uint32_t cpu,
		  uint64_t sample_type)
{
	*snapshot = (struct snapshot){
		.ring = *ring, .lane_index = lane_index, .cpu = cpu, .copy = arena_reserve(ring->size)
	};
	if (!snapshot->copy || ring_index_init(&snapshot->index, ring->size, sample_type) < 0)
		return -ENOMEM;
	/* Entries add half to the smallest records, and the largest can leave half of a segment unused. */
	return lane_create(&snapshot->lane, 3 * ring->size + LANE_MIN_BYTES);
}

void snapshot_free(struct snapshot *snapshot)
{
	arena_release(snapshot->copy, snapshot->ring.size);
	ring_index_free(&snapshot->index);
	lane_destroy(snapshot->lane);
}

/* Returns how many bytes at the start of the copy are sound. */
static uint64_t copy_ring(struct snapshot *snapshot)
{
	const struct ring *ring = &snapshot->ring;
	const uint64_t head = ring_head(ring);
	const uint64_t filled_bytes = min_u64(0 - head, ring->size); /* the head falls from 0 */

	ring_copy(ring, snapshot->copy, head, filled_bytes);

	/* Asked before the head is read again, which then covers every write that began during the copy. */
	const bool on_own_cpu = thread_current_cpu() == (int32_t)snapshot->cpu;

	/* Acquire, paired with the kernel's barrier before it stores the head: the copy is read before the head is. */
#ifndef __SANITIZE_THREAD__
	atomic_thread_fence(memory_order_acquire);
#endif
	uint64_t overwritten_bytes = head - ring_head(ring);
	/* From another CPU, a record that the head does not yet cover may be half written. */
	if (!on_own_cpu)
		overwritten_bytes += min_u64(LANE_RECORD_MAX_BYTES, ring->size / 2);
	return min_u64(filled_bytes, sub_or_zero(ring->size, overwritten_bytes));
}

void snapshot_take(struct snapshot *snapshot, struct id_handover *ids, uint64_t from_ns, uint64_t until_ns)
{
	const struct ring copy = { .data = snapshot->copy, .size = snapshot->ring.size };

	ring_index_read_backward(&snapshot->index, &copy, copy_ring(snapshot));

	const struct id_map *id_map = id_handover_take(ids);
	for (size_t i = 0; i < snapshot->index.count; i++) {
		const struct indexed_record *record = &snapshot->index.records[i];
		struct perf_event_header *bytes = (void *)(snapshot->copy + record->position);

		if (record->time_ns < from_ns || record->time_ns >= until_ns)
			continue;

		const uint32_t tag = tag_of(snapshot->lane_index, record->type) |
				     (id_map->wanted ? id_map_refine(id_map, bytes) : 0);
		if (tag & TAG_UNRECORDED)
			continue;

		void *to = lane_append(snapshot->lane, record->time_ns, bytes->size, tag, true);
		assert(to);
		memcpy(to, bytes, bytes->size);
	}
	lane_publish(snapshot->lane, until_ns);
	ring_index_drop(&snapshot->index, snapshot->index.count);
	ring_index_trim(&snapshot->index);
	arena_discard(snapshot->copy, snapshot->ring.size);
}
