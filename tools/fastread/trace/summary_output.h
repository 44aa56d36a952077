/*
 * summary_output.h - writes a summary as a table or as JSON.
 */
#ifndef FASTREAD_TRACE_SUMMARY_OUTPUT_H
#define FASTREAD_TRACE_SUMMARY_OUTPUT_H

#include "fastread/input/read_stats.h"
#include "fastread/trace/summary.h"

/* Both finish the summary. */
void summary_write_table(struct summary *summary, const struct read_stats *stats, struct buf *out);
void summary_write_json(struct summary *summary, const struct read_stats *stats, struct buf *out);

#endif
