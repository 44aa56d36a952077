/*
 * snapshot.h - copies what a backward ring holds into a lane, oldest first, without pausing the ring.
 *
 * Pausing would lose the events of that moment. Instead the ring is copied while it runs, and whatever the kernel has
 * overwritten meanwhile is left out.
 * Threads: the lane's producer. Memory: reserved at the start, and touched by a snapshot. Only the lane keeps its
 * pages.
 */
#ifndef FASTREC_CORE_RING_SNAPSHOT_H
#define FASTREC_CORE_RING_SNAPSHOT_H

#include "core/ring/id_map.h"
#include "core/ring/ring_index.h"
#include "sort/lane.h"

struct snapshot {
	struct ring ring;
	uint32_t lane_index, cpu;
	uint8_t *copy;
	struct ring_index index;
	struct lane *lane; /* large enough for a whole ring, if it is empty */
};

/* Returns 0 or -ENOMEM; snapshot_free() is due either way. */
int snapshot_init(struct snapshot *snapshot, const struct ring *ring, uint32_t lane_index, uint32_t cpu,
		  uint64_t sample_type);
void snapshot_free(struct snapshot *snapshot);

/* Publishes the ring's records from from_ns up to, but without, until_ns. */
void snapshot_take(struct snapshot *snapshot, struct id_handover *ids, uint64_t from_ns, uint64_t until_ns);

#endif
