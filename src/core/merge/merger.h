/*
 * merger.h - the thread that puts the lanes' entries in time order and gives them to the router.
 *
 * It keeps the horizon moving for cuts, for flushes and for lanes that fill. It makes no call that can block on I/O.
 * Threads: what the config points to belongs to the merger's thread from merger_start() to merger_join(), except
 *          where its own header says otherwise.
 */
#ifndef FASTREC_CORE_MERGE_MERGER_H
#define FASTREC_CORE_MERGE_MERGER_H

#include "core/merge/router.h"

struct merger_config {
	struct reader *const *readers;
	size_t reader_count;
	struct horizon *horizon;
	struct housekeeper *housekeeper;
	struct batcher *batcher;
	struct router *router;
	struct doorbell *bell; /* ring it after giving the rotation an order */
	const struct record_clock *clock;
	uint64_t flush_period_ns;
	const struct buf *last_records; /* read once the stop is ordered; or NULL */
	struct thread_priority priority;

	/* Called on the merger's thread when all is written, or the writer is abandoned. */
	void (*on_done)(void *context);
	void *context;
};

struct merger;

/* Any thread: has the next flush made now. */
void merger_flush_soon(struct merger *merger);

int merger_start(struct merger **out, const struct merger_config *config, struct error *err);

/* Waits for the thread, which ends once a stop is ordered. Returns the CPU time that it used. */
uint64_t merger_join(struct merger *merger);

void merger_destroy(struct merger *merger); /* NULL is fine. Joins first. */

#endif
