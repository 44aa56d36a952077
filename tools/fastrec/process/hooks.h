/*
 * hooks.h - runs --on-start, --on-file and --on-end, each in a process group of its own, without ever waiting for one.
 *
 * A hook's failure is a warning. A few run at once, and a bounded number of files wait, oldest first. Paths are worked
 * out when a hook starts, so they are right even if the folder was renamed while it waited.
 */
#ifndef FASTREC_TOOL_HOOKS_H
#define FASTREC_TOOL_HOOKS_H

#include "fastrec/options/options.h"
#include "fastrec/process/child_state.h"
#include "io/write/path/series.h"

#define HOOKS_RUNNING_LIMIT 4
#define HOOKS_WAITING_LIMIT 100000

enum hook_kind {
	HOOK_START,
	HOOK_FILE,
	HOOK_END,
};

/* What a hook is told. */
struct hook_job {
	enum hook_kind kind;
	bool has_file;
	bool recovered; /* the file is an earlier run's, and its own note gives sequence and counts */
	uint64_t stamp; /* of the file */
	uint32_t sequence;
	uint64_t bytes;
	struct record_counts counts;
	uint64_t files;	     /* for HOOK_END */
	int32_t exit_status; /* likewise */
};

/* Is told when a file's hook neither runs nor waits any more. */
struct hook_listener {
	void (*on_file_done)(void *context, uint64_t stamp);
	void *context;
};

struct running_hook {
	struct hook_job job;
	pid_t pid;
	uint64_t deadline_ns;
	bool killed;
};

struct hooks {
	const struct options *options;
	const struct child_state *child_state;
	const struct series *series; /* NULL for a stream */
	struct hook_listener listener;

	struct running_hook running[HOOKS_RUNNING_LIMIT];
	size_t running_count;
	struct buf waiting;   /* of struct hook_job */
	size_t started;	      /* so many at the front of `waiting` wait no more */
	uint64_t ready_files; /* only the hooks of this run's files below this number may start; the caller sets it */
	uint64_t closing_ns;  /* when every hook must be over; TIME_NEVER while recording */
	uint64_t failures;    /* hooks that failed, were killed or never ran, --on-end apart */
};

void hooks_init(struct hooks *hooks, const struct options *options, const struct child_state *child_state,
		const struct series *series, struct hook_listener listener);
void hooks_free(struct hooks *hooks); /* No hook runs. Zeroed memory is fine. */

/*
 * Queues a hook for hooks_poll() to start, and returns true; unless the user gave none or too many wait. A file's
 * pending mark is cleared once its hook has exited or had its full time, so that the next run takes up the others.
 */
bool hooks_add(struct hooks *hooks, const struct hook_job *job);

/* The recording is over: the hooks that are left get as long, together, as one would. */
void hooks_begin_closing(struct hooks *hooks, uint64_t now_ns);

/* Brings that limit forward. */
void hooks_close_by(struct hooks *hooks, uint64_t deadline_ns);

/* Reaps, kills and starts hooks. Call it after a CHLD and by hooks_deadline_ns(). */
void hooks_poll(struct hooks *hooks, uint64_t now_ns);

uint64_t hooks_deadline_ns(const struct hooks *hooks);

/* How many run or wait. */
size_t hooks_count(const struct hooks *hooks);

#endif
