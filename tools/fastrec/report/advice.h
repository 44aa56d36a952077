/*
 * advice.h - what to do next, after the summary: how to read the recording, or why there is no sample.
 */
#ifndef FASTREC_TOOL_ADVICE_H
#define FASTREC_TOOL_ADVICE_H

#include "fastrec/options/options.h"

/* What a run has left. */
struct recorded_files {
	const char *path;
	bool has_stamps;   /* they are PATH.STAMP */
	uint64_t since_ns; /* then, if earlier runs left such files too: a date between those and these; else 0 */
};

/* Appends the command of fastread that suits what was recorded. */
void advice_append_next(struct buf *out, const struct options *options, const struct recorded_files *files);

/* Appends the command that makes the file at path plain; path is NULL for a stream. */
void advice_append_unpack(struct buf *out, const char *path);

/* Appends "CAUSE; REMEDY" for a run without a sample. Nothing if none was asked for, or another warning explains it. */
void advice_append_why_empty(struct buf *out, const struct options *options, const struct run_stats *stats);

#endif
