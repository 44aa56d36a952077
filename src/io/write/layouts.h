/*
 * layouts.h - what perf_data.c shares with its two layouts: perf_file.c, and perf_pipe.c for streams.
 */
#ifndef FASTREC_IO_WRITE_LAYOUTS_H
#define FASTREC_IO_WRITE_LAYOUTS_H

#include "io/write/perf_data.h"
#include "io/write/uring.h"

#include <stdatomic.h>

#define KEPT_BOUNDARIES 4

/* The end of a piece that is written in full. */
struct boundary {
	uint64_t offset;
	struct file_note note;
};

/* perf_file.c's own. */
struct perf_file {
	struct file_header header;
	size_t attrs_bytes;				 /* the part of `start` that is the same in every file */
	struct file_section early_bodies[FEATURE_LIMIT]; /* the copies before the data, for checkpoints to point at */
	uint32_t early_features;
	size_t early_ids_bytes, last_ids_bytes; /* of the BUILD_ID feature at a file's start and end */
	struct boundary checkpoint;		/* where the last one starts */
	uint64_t checkpoint_end;
};

struct perf_data {
	struct perf_data_config config;
	const struct layout *layout;
	uint64_t saved_bytes;
	struct uring *uring;
	struct features features;
	struct buf start;		 /* all that precedes the records, less a file's header */
	_Atomic uint64_t streamed_bytes; /* relaxed on both sides: it orders nothing */

	/* The file or stream being written. */
	int fd; /* -1 between files */
	bool published;
	uint64_t size, largest_piece;
	struct boundary boundaries[KEPT_BOUNDARIES]; /* the newest first */
	struct perf_file file;
};

struct layout {
	int (*prepare)(struct perf_data *data, struct error *err);
	uint64_t (*overhead)(const struct perf_data *data);
	/* These two return 0 or a negative errno. The first begins the file unless it is published. */
	int (*write)(struct perf_data *data, const struct piece *pieces, size_t count, enum write_step step);
	int (*end)(struct perf_data *data, const struct file_note *note, bool last);
	/* After a failed write: keeps what can be kept, and returns the figures of that. */
	const struct file_note *(*salvage)(struct perf_data *data);
};

extern const struct layout file_layout, pipe_layout;

/* The note to store with a file's figures, at a step that the file has reached. */
struct file_note perf_data_note(const struct perf_data *data, const struct file_note *figures, enum write_step step);

void perf_data_describe_compression(struct perf_data *data, uint64_t ratio, uint64_t largest_piece);

/* Sets the features that differ from file to file to what is known at a file's start. */
void perf_data_describe_new_file(struct perf_data *data);

/* Moves `size` and the boundaries on, over the pieces that lie wholly within the bytes written. */
void perf_data_advance(struct perf_data *data, const struct piece *pieces, size_t count, uint64_t written);

#endif
