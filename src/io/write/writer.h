/*
 * writer.h - the thread that writes encoded batches, in order, and reports on the files.
 *
 * Threads: writer_finish() is the merger's. Any thread may call the others.
 */
#ifndef FASTREC_IO_WRITE_WRITER_H
#define FASTREC_IO_WRITE_WRITER_H

#include "io/write/batch_queue.h"

/* Hears what becomes of the output, on the pipeline's threads. Any function may be NULL. */
struct output_listener {
	void (*on_begun)(void *context); /* a file has got its name, or a stream its first bytes */
	void (*on_file)(void *context, const struct file_report *report);
	void (*on_size_limit)(void *context);
	void (*on_failure)(void *context, const struct error *error);
	void (*on_finished)(void *context); /* the last call */
	void *context;
};

/* What it points to must outlive the writer. */
struct writer_config {
	struct perf_data_config perf_data;
	struct batch_queue *queue;
	struct thread_priority priority;
	const struct output_listener *listener;
};

struct writer_progress {
	uint64_t files;			    /* finished */
	uint64_t samples, bytes, raw_bytes; /* written, in all files */
	struct stack_counts stacks;	    /* the same */
	uint64_t live_bytes;		    /* the unfinished file's part of bytes */
	uint64_t streamed_bytes;	    /* taken by a stream; unlike bytes, it grows during a long write */
	uint64_t busy_ns;		    /* spent in writes, the one under way included */
	uint64_t cpu_ns;		    /* valid after writer_finish() */
};

struct writer;

/* After a failure, which the listener hears of once, batches are dropped. */
int writer_start(struct writer **out, const struct writer_config *config, struct error *err);

/* Ends the thread, once the queue is closed and all of it is written, or the writer is abandoned. */
void writer_finish(struct writer *writer);

/*
 * Finishes first. NULL is fine. Returns false, and frees nothing, if an abandoned write is still stuck: all that the
 * config points to must then stay until the process exits.
 */
bool writer_destroy(struct writer *writer);

/* About how many bytes a finished file holds besides its batches. */
uint64_t writer_overhead_bytes(struct writer *writer);

struct writer_progress writer_progress(struct writer *writer);

/* Fails the writer and abandons its queue, if it is in the middle of a write. */
void writer_abandon(struct writer *writer);

#endif
