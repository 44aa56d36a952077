/*
 * writer.h - takes chunks of records in order, compresses them in parallel and writes them in order.
 *
 * A caller with time to spare compresses its chunk itself, which saves a wake-up and a move between caches. It writes a
 * small checkpoint itself too.
 * Threads: one caller fills and submits chunks; writer_progress() and writer_abandon() may come from any thread. The
 *          writer has its own threads for zstd and one for I/O. Reports come on the thread that writes.
 * Memory:  chunk_count chunks, reserved at the start and touched only when needed. The caller waits for a free one.
 */
#ifndef FASTREC_IO_WRITE_WRITER_H
#define FASTREC_IO_WRITE_WRITER_H

#include "base/thread.h"
#include "io/write/container.h"

#define WRITER_MAX_CHUNKS CONTAINER_MAX_PIECES
#define WRITER_MIN_CHUNK_BYTES (128 * KIB)

struct writer_config {
	struct container_config container; /* its chunk_bytes is at least WRITER_MIN_CHUNK_BYTES */
	size_t chunk_count;		   /* from 2 to WRITER_MAX_CHUNKS */
	size_t worker_count;
	struct thread_priority priority;

	/* Called with container.context: when a file gets its name, when it is finished, and at the first failure. */
	void (*on_begun)(void *context);
	void (*on_file)(void *context, const struct file_report *report);
	void (*on_failure)(void *context, const struct error *error);

	/*
	 * Asked now and then on the caller's thread while it waits for a slow level: whether records are about to be
	 * lost. Then the chunks at hand and those of the next seconds get level 1. It may not call the writer. Or NULL.
	 */
	bool (*is_pressed)(void *context);
};

/* How much a chunk's compression may cost. The writer gives way only if CPU time, and not the disk, is short. */
enum chunk_effort {
	EFFORT_AT_EASE, /* the caller has the time to compress it itself, while it is in its cache */
	EFFORT_FULL,
	EFFORT_HURRIED,	  /* a faster level will do */
	EFFORT_DESPERATE, /* plain will do */
	EFFORT_NONE,	  /* it must be plain */
};

/* The caller fills in everything but `bytes` itself. */
struct chunk {
	uint8_t *bytes; /* room for chunk_bytes */
	size_t size;	/* whole records; 0 is fine */
	enum chunk_effort effort;
	enum container_step step;
	struct file_note note; /* the file's figures, this chunk included */
};

/* Upper bounds for what the submitted chunks come to on disk, with their files' headers. */
struct writer_sizes {
	uint64_t file_bytes, run_bytes;
};

struct writer_progress {
	uint64_t files;			    /* finished */
	uint64_t samples, bytes, raw_bytes; /* written, in all files */
	uint64_t live_bytes;		    /* the unfinished file's part of bytes */
	uint64_t streamed_bytes;	    /* taken by a stream; unlike bytes, it grows during a long write */
	uint64_t hurried_chunks;	    /* compressed in haste, or not at all, to keep up */
	uint64_t caller_cpu_ns;		    /* the part of compress_cpu_ns that was the caller's */
	uint64_t compress_cpu_ns;	    /* these two are valid after writer_finish() */
	uint64_t write_cpu_ns;
};

struct writer;

int writer_create(struct writer **out, const struct writer_config *config, struct error *err);

/* Waits until all that was submitted is written, unless the writer is abandoned. */
void writer_finish(struct writer *writer);

/*
 * Finishes first if need be. NULL is fine. Returns false, and frees nothing, if an abandoned write is still stuck: all
 * that the config points to must then stay until the process exits.
 */
bool writer_destroy(struct writer *writer);

/* An empty chunk, as soon as one is free. The caller holds one at a time. */
struct chunk *writer_take_chunk(struct writer *writer);

/* After a failure, chunks are dropped. */
void writer_submit(struct writer *writer, struct chunk *chunk);

/* With `exact`, first waits until every submitted chunk is compressed, so that the bounds are tight. */
struct writer_sizes writer_sizes(struct writer *writer, bool exact);

struct writer_progress writer_progress(struct writer *writer);

/* Fails the writer, if it is in the middle of a write, and frees those who wait for it. */
void writer_abandon(struct writer *writer);

#endif
