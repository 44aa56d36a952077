/*
 * summary.h - a run's figures for people: the live status line and the closing summary.
 */
#ifndef FASTREC_TOOL_SUMMARY_H
#define FASTREC_TOOL_SUMMARY_H

#include "core/common/stats.h"
#include "fastrec/report/console.h"

/* Bytes before compression for each byte written; 1 while nothing is. */
double summary_ratio(const struct run_stats *stats);

/* Samples per second between two moments of a run. */
double summary_rate(const struct run_stats *earlier, const struct run_stats *stats);

void summary_append_status(struct buf *out, const struct run_stats *earlier, const struct run_stats *stats,
			   const char *path);

/* The closing lines, then a warning with its remedy for each kind of loss. */
void summary_print(struct console *console, const struct run_stats *stats, const char *path);

#endif
