/*
 * drain.h - one pass over a ring: moves its records into a lane, in time order, and publishes the lane's watermark.
 *
 * If the lane is full, records wait in the ring. Only when the ring is nearly full too are samples shed, oldest
 * first and counted in LOST_SAMPLES records, so that the records that explain samples still get through.
 * Threads: the lane's producer. It never waits for another stage.
 */
#ifndef FASTREC_CORE_RING_DRAIN_H
#define FASTREC_CORE_RING_DRAIN_H

#include "core/ring/gap.h"
#include "core/ring/id_map.h"
#include "core/ring/ring_index.h"
#include "core/ring/stack_dump.h"
#include "sort/lane.h"

#define DRAIN_SHED_IDS 16

/* The owner fills in the first group of fields, and zeroes the rest. */
struct drain {
	struct ring ring;
	struct lane *lane;
	uint32_t lane_index, cpu;
	uint64_t sample_type; /* of trailers */
	struct id_handover *ids;
	struct ring_index index;
	struct gap_report *gaps; /* told when the ring has no room even for a switch record; or NULL */

	const struct id_map *id_map; /* of this pass */
	uint64_t newest_ns;	     /* of the records that have left the ring */
	bool was_shuffled;	     /* the last pass found records out of order */
	struct dump_tops dump_tops;
	bool in_gap;
	bool congested; /* a sample found no room, so samples keep out of the reserve's segments too */
	struct {
		uint64_t id, count;
	} shed[DRAIN_SHED_IDS]; /* not yet reported */
	size_t shed_ids;
	uint64_t shed_until_ns; /* the time to report them with */
};

struct drain_order {
	uint64_t complete_ns; /* every record older than this was in the ring before the pass began */
	bool hold_back;	      /* a newer record may have overtaken one that is still being written */
	bool may_shed;
};

struct drain_result {
	uint64_t watermark_ns; /* as published */
	uint64_t trigger_ns;   /* the newest trigger hit moved, or 0 */
	uint64_t shed_samples;
	bool moved;	    /* something was published */
	bool needs_room;    /* the lane was too full to finish */
	bool ring_was_full; /* so the kernel may have dropped records */
	bool ends_gap;	    /* it has room again: the caller reads the clock, and calls gap_end() */
	bool damaged;	    /* the ring held bytes that were not records */
};

struct drain_result drain_pass(struct drain *drain, struct drain_order order);

#endif
