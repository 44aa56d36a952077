/*
 * storing.h - ties the store to the run's files: room under the cap, hooks that wait for it, and the wait at exit.
 *
 * A wait ends after a minute, or once the store's thread has not run for five seconds.
 */
#ifndef FASTREC_TOOL_STORING_H
#define FASTREC_TOOL_STORING_H

#include "fastrec/run/files.h"
#include "symbol/store/store.h"

/* Zeroed memory is a run without a store. */
struct storing {
	struct store *store; /* NULL if there is none, or once it is stopped */
	struct files *files;
	bool is_bounded;
	uint64_t newest_stamp;
	uint64_t finished_files, ready_files;
	bool is_finishing;

	bool is_waiting;
	uint64_t waiting_since_ns, checked_ns;
	uint64_t cpu_ns, progress_ns; /* the store's CPU time, and when that last changed */
	bool is_stalled, has_warned;
};

/* After files_take_over(), and before the first file is begun. The store may be NULL, and stays the caller's. */
void storing_start(struct storing *storing, struct store *store, struct files *files);

/* After files_add(); for a stream, in its place. */
void storing_add_file(struct storing *storing, const struct file_report *file);

/* The recording is over: from now on, storing->is_waiting says whether the store has work left. */
void storing_finish(struct storing *storing);

/* Stops the store, and so ends every wait. */
void storing_give_up(struct storing *storing);

/* Call it when storing_fd() is readable, by storing_deadline_ns(), and after a file may have been deleted. */
void storing_poll(struct storing *storing, uint64_t now_ns);

int storing_fd(const struct storing *storing); /* or -1 */
uint64_t storing_deadline_ns(const struct storing *storing);

#endif
