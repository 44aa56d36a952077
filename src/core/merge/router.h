/*
 * router.h - takes the ordered stream, sends each record where it belongs, and makes every cut.
 *
 * Before the start a record only teaches the task table. After it, it goes to the file or to the flight recorder's
 * history. The start, the end, and rotations by time, request, trigger or size are all cuts between two times.
 * With --off-cpu, the waits are shown every record, and their samples join the stream.
 * Threads: the merger's.
 */
#ifndef FASTREC_CORE_MERGE_ROUTER_H
#define FASTREC_CORE_MERGE_ROUTER_H

#include "core/housekeeping/housekeeper.h"
#include "core/merge/contents.h"
#include "core/merge/flight.h"
#include "core/merge/rotation.h"
#include "core/merge/size_limits.h"
#include "core/merge/waits/schedule.h"
#include "core/merge/waits/waits.h"

/* What it points to must outlive the router. */
struct router_config {
	struct contents *contents;
	struct batcher *batcher;
	struct rotation *rotation;
	struct housekeeper *housekeeper;
	struct flight *flight; /* or NULL */
	bool writes_history;   /* all of it, as it has samples or goes to a stream; else only what a dump needs */
	bool stream;	       /* there is one output, so a cut only flushes it */
	const struct waits_config *waits; /* NULL without --off-cpu; it is copied */
	struct wait_schedule *wait_schedule;
	struct size_limits limits;
	uint64_t sample_type;
	const uint32_t *suspects; /* threads that may hold an event twice */
	size_t suspect_count;
	const struct output_listener *listener;
};

struct router;

/* Returns 0 or -ENOMEM. */
int router_create(struct router **out, const struct router_config *config);
void router_destroy(struct router *router); /* NULL is fine. */

/* Takes in the rotation's new orders, which it returns, and what the housekeeper has to tell. */
struct rotation_orders router_begin_round(struct router *router);

/* Takes the next entries of the stream. It may change the array. */
void router_take(struct router *router, const struct lane_entry **entries, size_t count);

/* The stream is complete below horizon_ns, so the cuts before that are made. */
void router_end_round(struct router *router, uint64_t horizon_ns);

/* When the stream will next be cut; TIME_NEVER if that is not known. */
uint64_t router_next_cut_ns(const struct router *router);

/* Submits what it has taken; with `checkpoint`, so that it is readable even if the recorder is killed. */
void router_flush(struct router *router, bool checkpoint);

/* The stream has ended. Adds the last losses and these records, dumps, and ends the last file if one was begun. */
void router_finish(struct router *router, const struct buf *last_records);

#endif
