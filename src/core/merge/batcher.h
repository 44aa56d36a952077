/*
 * batcher.h - fills batches with references to records, and frees the lanes' memory as the workers finish with it.
 *
 * It alone decides when the workers hurry: while a lane is more than half full and more batches wait for a worker than
 * a slow output holds up, and for a second afterwards.
 * Threads: the merger's.
 */
#ifndef FASTREC_CORE_MERGE_BATCHER_H
#define FASTREC_CORE_MERGE_BATCHER_H

#include "core/merge/horizon.h"
#include "core/merge/workers.h"
#include "io/write/writer.h"

/* What it points to must outlive the batcher. */
struct batcher_config {
	struct batch_queue *queue;
	size_t batch_count, batch_bytes;
	struct workers *workers;
	struct writer *writer;
	struct horizon *horizon;
	size_t lane_count;
	struct doorbell *bell; /* the merger's */
	bool never_hurry;
};

/* The free part of the open batch; all zero if none is open. The caller adds a reference by using some up. */
struct batch_room {
	const struct perf_event_header **next;
	size_t records, bytes;
};

/* Upper bounds for what the submitted batches come to on disk, with their files' headers. */
struct output_sizes {
	uint64_t file_bytes, run_bytes;
	uint64_t dropped_bytes; /* at least so many of the file's raw bytes have gone in unwinding */
};

struct batcher;

/* Returns 0 or -ENOMEM. */
int batcher_create(struct batcher **out, const struct batcher_config *config);
void batcher_destroy(struct batcher *batcher); /* NULL is fine. It comes before the end of what the batches hold. */

/* Waits for a free batch and opens it for so many bytes. Returns false if the writer has been abandoned. */
bool batcher_open(struct batcher *batcher, size_t bytes);

struct batch_room *batcher_room(struct batcher *batcher);

/* Of the open batch: how many records it has, and what it carries for its worker. */
size_t batcher_count(const struct batcher *batcher);
struct batch_maps *batcher_maps(struct batcher *batcher);

/* For a record that lies in no reader's lane: copies it into the open batch's own memory. It adds no reference. */
struct perf_event_header *batcher_copy(struct batcher *batcher, const struct perf_event_header *record);

/* Hands the open batch to the workers. Adds its size to the note's raw_bytes first. */
void batcher_submit(struct batcher *batcher, enum write_step step, bool plain, struct file_note *note);

/* Every record that has been popped from the lanes so far is in a batch, or is not needed. */
void batcher_note_popped(struct batcher *batcher);

/*
 * Frees what the workers have finished with. Returns the lanes' load; *wants_submit is set if only submitting the open
 * batch can free a lane that needs it. The bell rings when there is more to free for such a lane.
 */
struct lane_load batcher_tend(struct batcher *batcher, uint64_t now_ns, bool *wants_submit);

/* With `exact`, first waits until every submitted batch is encoded, so that the bounds are tight. */
struct output_sizes batcher_sizes(struct batcher *batcher, bool exact);

/* Closes the queue, and waits until all is written or the writer is abandoned. */
void batcher_finish(struct batcher *batcher);

#endif
