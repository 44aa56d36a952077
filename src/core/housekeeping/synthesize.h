/*
 * synthesize.h - feeds what /proc says into the merge, through a lane of its own: once at the start, and to repair.
 *
 * The first scan holds the merge back by the lane's watermark. A repair does not, so its records may come late; the
 * task table then drops those that newer ones have overtaken. A scan that was short of descriptors or memory warns once
 * and is repeated until it is complete.
 * Threads: the housekeeper's, which is the lane's producer, except where a call says otherwise.
 */
#ifndef FASTREC_CORE_HOUSEKEEPING_SYNTHESIZE_H
#define FASTREC_CORE_HOUSEKEEPING_SYNTHESIZE_H

#include "core/housekeeping/scan_job.h"
#include "sort/lane.h"
#include "task/table.h"

#define SYNTHESIZE_LANE_BYTES (8 * LANE_SEGMENT_BYTES)

struct synthesizer;

/* Starts the first scan, unless config is NULL: then the lane stays empty. */
int synthesizer_start(struct synthesizer **out, const struct scan_job_config *config, struct doorbell *merger_bell,
		      struct error *err);
void synthesizer_destroy(struct synthesizer *synthesizer); /* NULL is fine. */

struct lane *synthesizer_lane(const struct synthesizer *synthesizer);

/* Creator: waits until the first scan is in the lane, which needs the other two threads. Returns 0 or -ENOMEM. */
int synthesizer_await_first(struct synthesizer *synthesizer);

/* Any thread: tracking had a gap, so another scan is due. The caller then rings the housekeeper's bell. */
void synthesizer_want_repair(struct synthesizer *synthesizer);

/* Moves records into the lane, and starts a repair that is due. Returns when to call again. */
uint64_t synthesizer_tend(struct synthesizer *synthesizer, uint64_t now_ns);

/* Merger. Each returns whether the housekeeper may be waiting for it, and must be woken. */
bool synthesizer_lend_table(struct synthesizer *synthesizer, const struct task_table *table);
bool synthesizer_release_lane(struct synthesizer *synthesizer);

#endif
