/*
 * advice.h - what to do next, after the summary: how to make a compressed file plain, or why there is no sample.
 */
#ifndef FASTREC_TOOL_ADVICE_H
#define FASTREC_TOOL_ADVICE_H

#include "fastrec/options/options.h"

/* Appends the command that makes the file at path plain; path is NULL for a stream. */
void advice_append_unpack(struct buf *out, const char *path);

/* Appends "CAUSE; REMEDY" for a run without a sample. Nothing if none was asked for, or another warning explains it. */
void advice_append_why_empty(struct buf *out, const struct options *options, const struct run_stats *stats);

#endif
