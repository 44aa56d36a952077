/*
 * perf_data.h - lays finished runs of records out as perf.data files, one after another, or as one stream.
 *
 * From the moment that a file has a name it is valid: its header points at the feature table of the last checkpoint,
 * and moves on only when all that it then covers is written.
 * Threads: one at a time.
 */
#ifndef FASTREC_IO_WRITE_PERF_DATA_H
#define FASTREC_IO_WRITE_PERF_DATA_H

#include "base/time/record_clock.h"
#include "io/write/header.h"
#include "io/write/path/output_path.h"

#define PERF_DATA_MAX_PIECES 64

/* What it points to must outlive it. */
struct perf_data_config {
	struct output_path *output_path;
	const struct header_info *header_info;
	const struct record_clock *clock;
	uint64_t run_id;
	int32_t level;	    /* zstd's; 0 for plain */
	size_t batch_bytes; /* the most that one piece holds before compression */

	/* Appends the body of one file's BUILD_ID feature, at its start and at its end. It may be NULL. */
	void (*write_build_ids)(void *context, uint32_t sequence, bool finished, struct buf *out);
	void (*on_file_end)(void *context, uint32_t sequence); /* or NULL */
	/* Adds features that are too large to repeat, at the end of a run's only file. It may be NULL. */
	void (*add_large_features)(struct features *features);
	void *context;
	const struct notifier *notifier;
};

/* Whole records, and the file's figures as of their end. */
struct piece {
	uint8_t *bytes;
	size_t size;
	const struct file_note *note;
};

enum write_step {
	STEP_CONTINUE,
	STEP_CHECKPOINT, /* a reader must see everything so far, even if the recorder is killed */
	STEP_ROTATE,	 /* the file ends here, and another follows */
	STEP_FINISH,	 /* the last file ends here */
};

struct perf_data;

/* Random, and not 0. */
uint64_t perf_data_choose_run_id(void);

int perf_data_create(struct perf_data **out, const struct perf_data_config *config, struct error *err);
void perf_data_destroy(struct perf_data *data); /* NULL is fine. */

/*
 * Appends the pieces, to a new file if the last was finished, and takes the step. report->path is set if that ended
 * a file, and is otherwise empty. A failure ends the file too, at the last piece that can be kept; after it, only
 * perf_data_destroy() may be called.
 */
int perf_data_append(struct perf_data *data, const struct piece *pieces, size_t count, enum write_step step,
		     struct file_report *report, struct error *err);

/* The size of the unfinished file, or 0. */
uint64_t perf_data_live_bytes(const struct perf_data *data);

/* How many bytes compression has saved, in all files. */
uint64_t perf_data_saved_bytes(const struct perf_data *data);

/* How many bytes of pieces a stream has taken. It grows during perf_data_append(), and any thread may ask. */
uint64_t perf_data_streamed_bytes(const struct perf_data *data);

/* About how many bytes a finished file holds besides its pieces. */
uint64_t perf_data_overhead(const struct perf_data *data);

#endif
