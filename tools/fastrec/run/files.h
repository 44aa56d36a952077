/*
 * files.h - what becomes of finished files, this run's and those that earlier runs left: their hooks and their limits.
 */
#ifndef FASTREC_TOOL_FILES_H
#define FASTREC_TOOL_FILES_H

#include "fastrec/process/hooks.h"
#include "fastrec/run/retention.h"

/* Zeroed memory is fine for files_free(). */
struct files {
	const struct options *options;
	struct series *series; /* NULL for a stream */
	struct hooks hooks;
	struct retention retention;
	struct series_listing earlier; /* until files_report_earlier() */
	uint64_t earlier_end_ns;       /* on CLOCK_REALTIME: earlier runs' stamped files end before it; 0 if none */
	bool has_last;		       /* this run has finished a file */
	uint64_t last_stamp;
};

/* Retains the series, which is NULL for a stream. *files must not move afterwards. */
void files_init(struct files *files, const struct options *options, const struct child_state *child_state,
		struct series *series);
void files_free(struct files *files);

/*
 * Call it before the first file is begun. Stamps a leftover live file, queues the hooks that earlier runs left undone,
 * and under --switch-max-all-runs makes room.
 */
int files_take_over(struct files *files, struct error *err);

/* Says how much earlier runs' files hold, if there is a limit that leaves them out. It looks at each of them. */
void files_report_earlier(struct files *files);

/* Queues the hook of a file that has just been finished, and enforces the limits. */
int files_add(struct files *files, const struct file_report *file, struct error *err);

/* The recording is over, so no room is kept for a live file. */
void files_finish(struct files *files);

/* No file's hook is left: lets another recorder have the output. */
void files_unlock(const struct files *files);

/* Each writes and returns a path as of now: of the output; of this run's newest finished file, or NULL. */
const char *files_output_path(const struct files *files, char path[static PATH_MAX]);
const char *files_last_path(const struct files *files, char path[static PATH_MAX]);

#endif
