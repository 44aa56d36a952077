/*
 * horizon.h - the merger's view of its readers: how far all of them have got, and how to get them further.
 *
 * An idle CPU is not woken to say that it is idle: an empty ring counts as complete up to READER_SLACK_NS ago.
 * Threads: the merger's.
 */
#ifndef FASTREC_CORE_MERGER_HORIZON_H
#define FASTREC_CORE_MERGER_HORIZON_H

#include "core/ring/reader.h"

#define HORIZON_PATIENCE_NS (40 * NS_PER_MS) /* a reader that ignores a request for this long is starved */

struct horizon;

struct horizon_view {
	uint64_t complete_ns; /* every record older than this is in a lane; it never falls */
	uint64_t trigger_ns;  /* of the newest trigger hit in any lane, or 0 */
	uint64_t full_passes; /* the sum of the readers' */
};

/* How much waits in the fullest lane. */
struct backlog {
	size_t bytes;
	size_t capacity;
};

/* Returns 0 or -ENOMEM. The array must outlive the horizon. */
int horizon_create(struct horizon **out, struct reader *const *readers, size_t count);
void horizon_destroy(struct horizon *horizon); /* NULL is fine. */

/* now_ns was read before the call. */
struct horizon_view horizon_look(struct horizon *horizon, uint64_t now_ns);

/*
 * Works towards a horizon of target_ns: asks the readers that held the last look back, and displaces those that do not
 * answer. Idle ones are woken only if it is urgent. Returns when to look again if the bell has not rung by then.
 */
uint64_t horizon_pursue(struct horizon *horizon, uint64_t target_ns, bool urgent, uint64_t now_ns);

/*
 * Empties those rings that hold a target back and have had no more than most_bytes since the last call. Returns whether
 * there were any. A busier CPU is more often in the middle of a record, so only its own reader can vouch for it.
 */
bool horizon_collect(struct horizon *horizon, uint64_t target_ns, uint64_t most_bytes);

/* How many readers the last horizon_pursue() since the last look is waiting for. Each will knock on the bell. */
int32_t horizon_awaited(const struct horizon *horizon);

/*
 * Wakes the readers that wait for room, once half of their lane is free; their rings may wake them sooner. A lane that
 * was all but empty and has filled since the last look is left to the next.
 */
struct backlog horizon_relieve(struct horizon *horizon);

/* Unlike horizon_relieve(), it also sees lanes that have filled since the round began. */
bool horizon_has_half_full_lane(const struct horizon *horizon);

#endif
