/*
 * stats_file.h - --stats-json: one JSON object, replaced by a rename so that a reader never sees half of it.
 */
#ifndef FASTREC_TOOL_STATS_FILE_H
#define FASTREC_TOOL_STATS_FILE_H

#include "base/container/buf.h"
#include "base/error.h"
#include "core/common/stats.h"
#include "io/write/path/place.h"

#define STATS_FILE_VERSION 1

/* Zeroed memory is a closed one. */
struct stats_file {
	bool is_open;
	bool has_written;
	struct place place;
	mode_t mode;
};

struct stats_snapshot {
	const struct run_stats *run;
	const char *state; /* "recording", "finished" or "failed" */
	const char *error; /* or NULL */
	const char *output;
	const char *last_file; /* or NULL */
	uint64_t deleted_files;
	uint64_t hook_failures;
	uint64_t dropped_messages;
};

/* Checks that path can be replaced, and is not the recording at output_path. It leaves no file behind. */
int stats_file_open(struct stats_file *file, const char *path, const char *output_path, struct error *err);
void stats_file_close(struct stats_file *file);

/* The first call also deletes the drafts that killed runs left in the folder. */
int stats_file_write(struct stats_file *file, const struct stats_snapshot *snapshot, struct error *err);

void stats_append_json(struct buf *out, const struct stats_snapshot *snapshot);

#endif
