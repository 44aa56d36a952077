/*
 * batch_queue.h - carries numbered batches of records from the merger, through a worker, to the writer.
 *
 * Each batch passes four marks in turn: submitted by the merger, claimed by one worker, encoded by it, and written.
 * Batches are submitted, claimed and written in order; they may be encoded in any. Nothing here takes a lock.
 *
 * Threads: one merger, any number of workers and one writer, each with its own calls.
 * Memory:  all reserved by batch_queue_create(), and touched only when needed.
 */
#ifndef FASTREC_IO_WRITE_BATCH_QUEUE_H
#define FASTREC_IO_WRITE_BATCH_QUEUE_H

#include "base/threads/doorbell.h"
#include "io/write/perf_data.h"

#define BATCH_MAX_COUNT PERF_DATA_MAX_PIECES
#define BATCH_MIN_BYTES (128 * KIB)
#define BATCH_BYTES_PER_RECORD 32 /* a batch has room for one reference for so many of its bytes */

struct batch_maps;

struct batch {
	/* The merger's part. The records stay where they are until the batch is encoded. */
	const struct perf_event_header **records;
	size_t count, raw_bytes;
	uint8_t *copies; /* room for the records that lie in no lane */
	const struct batch_maps *maps;
	bool plain; /* it must not be compressed */
	enum write_step step;
	struct file_note note; /* the file's figures, this batch included */

	/* The worker's. */
	uint8_t *encoded; /* room for raw_bytes, and a page more for the round markers */
	size_t encoded_bytes;
	size_t dropped_bytes; /* of raw_bytes, by unwinding. The writer brings the note up to date with these two */
	struct stack_counts stacks;
};

struct batch_queue;

/* What one batch of batch_bytes may touch. */
size_t batch_memory_bytes(size_t batch_bytes);

/* Returns 0 or -ENOMEM. count is from 2 to BATCH_MAX_COUNT. The bell is rung only as batch_queue_watch() asks. */
int batch_queue_create(struct batch_queue **out, size_t count, size_t batch_bytes, struct doorbell *merger_bell);
void batch_queue_destroy(struct batch_queue *queue); /* NULL is fine. */

struct batch *batch_queue_at(struct batch_queue *queue, uint64_t number);
bool batch_queue_is_encoded(struct batch_queue *queue, uint64_t number);

/* How many are written. A batch is free once its number is below that plus the queue's count. */
uint64_t batch_queue_written(struct batch_queue *queue);

/* Merger. */
void batch_queue_submit(struct batch_queue *queue);
void batch_queue_close(struct batch_queue *queue); /* no more will be submitted */

/* Merger: whether to ring its bell when a batch is encoded or written. Turn it on before looking for one. */
void batch_queue_watch(struct batch_queue *queue, bool watching);

/* Merger: gives the system the pages of the batches. All must be written, and none begun. */
void batch_queue_trim(struct batch_queue *queue);

/* Worker: waits for the next batch. Returns false once the queue is closed and none is left. */
bool batch_queue_claim(struct batch_queue *queue, uint64_t *number);
void batch_queue_mark_encoded(struct batch_queue *queue, uint64_t number);

/*
 * Writer: waits for encoded batches from number `written` on, and returns how many there are in a row; 0 once the queue
 * is closed and none is left. While no step is due, small ones are left to gather, as a wake-up costs as much as one.
 */
size_t batch_queue_await_encoded(struct batch_queue *queue);
void batch_queue_mark_written(struct batch_queue *queue, size_t count);

/* Any thread: the writer is stuck for good. From now on the merger must drop its records and not wait for a batch. */
void batch_queue_abandon(struct batch_queue *queue);
bool batch_queue_is_abandoned(struct batch_queue *queue);

#endif
