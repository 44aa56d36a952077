/*
 * progress.h - what the user is told of a run's figures: the status line, the statistics file and the summary.
 */
#ifndef FASTREC_TOOL_PROGRESS_H
#define FASTREC_TOOL_PROGRESS_H

#include "fastrec/report/console.h"
#include "fastrec/report/stats_file.h"
#include "fastrec/run/files.h"

/* Zeroed memory is fine for progress_close(). */
struct progress {
	const struct options *options;
	struct console *console;
	const struct files *files;

	struct stats_file stats_file;
	bool stats_file_failed;	   /* the last write, and the user knows */
	uint64_t dropped_messages; /* as of the last write */

	struct run_stats shown;		 /* at the last status line */
	struct run_stats counted_before; /* the last that were shown with older counts */

	bool summed_up;
	struct run_stats totals;	     /* once summed up */
	struct buf final_cpus, final_events; /* what totals points to */
};

/* Checks that the statistics can be written. `files` is not used before the recording starts. */
int progress_open(struct progress *progress, const struct options *options, struct console *console,
		  const struct files *files, struct error *err);
void progress_close(struct progress *progress);

bool progress_wants_status_line(const struct progress *progress);
void progress_show_status(struct progress *progress, struct recorder *recorder);

/*
 * Replaces the statistics file, if there is one. `failure` is the run's first, with a code of 0 if there is none.
 * A recording is worth more than its figures, so it only warns, unless they are the final ones of a run without a
 * failure. The recorder is not used once the run is summed up.
 */
int progress_write_stats(struct progress *progress, struct recorder *recorder, const struct error *failure,
			 struct error *err);

/* Whether messages have been dropped since the statistics were written. */
bool progress_stats_miss_drops(const struct progress *progress);

/* Takes the final figures and prints the summary, even if it fails for want of memory. */
int progress_sum_up(struct progress *progress, struct recorder *recorder, struct error *err);

#endif
