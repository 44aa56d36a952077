/*
 * horizon.h - the merger's side of its readers: how far all of them have got, getting them further, and freeing lanes.
 *
 * An idle CPU is not woken to say that it is idle: an empty ring counts as complete up to READER_SLACK_NS ago.
 * Threads: the merger's.
 */
#ifndef FASTREC_CORE_MERGE_HORIZON_H
#define FASTREC_CORE_MERGE_HORIZON_H

#include "core/ring/reader.h"

#define HORIZON_ANSWER_NS (40 * NS_PER_MS) /* a reader that ignores a request for this long is starved */

struct horizon;

struct horizon_view {
	uint64_t complete_ns; /* every record older than this is in a lane; it never falls */
	uint64_t trigger_ns;  /* of the newest trigger hit in any lane, or 0 */
};

/* The most that any one lane has of each. */
struct lane_load {
	size_t backlog_bytes; /* not yet merged */
	size_t held_bytes;    /* not yet released */
	size_t capacity_bytes;
};

/*
 * Returns 0 or -ENOMEM. The readers must outlive the horizon. With samples_lag, the hardware may hold samples back
 * until a task switch, so an empty ring says nothing and its reader is always asked.
 */
int horizon_create(struct horizon **out, struct reader *const *readers, size_t count, bool samples_lag);
void horizon_destroy(struct horizon *horizon); /* NULL is fine. */

/* now_ns was read before the call. */
struct horizon_view horizon_look(struct horizon *horizon, uint64_t now_ns);

/*
 * Works towards a horizon of target_ns: asks the readers that held the last look back, and displaces those that do not
 * answer. Idle ones are woken only if it is urgent. Returns when to look again if the bell has not rung by then.
 */
uint64_t horizon_pursue(struct horizon *horizon, uint64_t target_ns, bool urgent, uint64_t now_ns);

/* Notes how far each lane has been popped, and releases the lanes up to such a note. It has a place for each. */
void horizon_note_popped(const struct horizon *horizon, uint64_t *popped);
void horizon_release(struct horizon *horizon, const uint64_t *popped);

/* Wakes the readers that wait for room, once half of their lane is free; their rings may wake them sooner. */
struct lane_load horizon_offer_room(struct horizon *horizon);

#endif
