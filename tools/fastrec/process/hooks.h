/*
 * hooks.h - runs --on-start, --on-file and --on-end, each in a process group of its own, without ever waiting for one.
 *
 * A hook's failure is a warning. Hooks start in the order asked for; a few run at once, and a bounded number wait.
 */
#ifndef FASTREC_TOOL_HOOKS_H
#define FASTREC_TOOL_HOOKS_H

#include "fastrec/options/options.h"
#include "fastrec/process/child_state.h"

#define HOOKS_RUNNING_LIMIT 4
#define HOOKS_WAITING_LIMIT 1024

struct hooks {
	const struct options *options;
	const struct child_state *child_state;
	struct buf jobs; /* of struct hook_job: those that run, then those that wait */
	size_t running;
	uint64_t closing_ns; /* when every hook must be over; TIME_NEVER while recording */
	uint64_t failures;   /* hooks that failed, were killed or never ran */
};

void hooks_init(struct hooks *hooks, const struct options *options, const struct child_state *child_state);
void hooks_free(struct hooks *hooks); /* No hook runs. */

/* Each queues its hook, if the user gave one, for hooks_poll() to start. */
void hooks_on_start(struct hooks *hooks);
void hooks_on_file(struct hooks *hooks, const struct file_report *file);
void hooks_on_end(struct hooks *hooks, const struct run_stats *stats, const char *last_path, int exit_status);

/* The recording is over, so the hooks that are left get only a short time, unless --hook-timeout says otherwise. */
void hooks_begin_closing(struct hooks *hooks, uint64_t now_ns);

/* Leaves them no time at all. */
void hooks_give_up(struct hooks *hooks);

/* Reaps, kills and starts hooks. Call it after a CHLD and by hooks_deadline_ns(). Returns whether any has ended. */
bool hooks_poll(struct hooks *hooks, uint64_t now_ns);

uint64_t hooks_deadline_ns(const struct hooks *hooks);
bool hooks_idle(const struct hooks *hooks);

/* Whether the hook of the file with this sequence number runs or waits. */
bool hooks_need_file(const struct hooks *hooks, uint32_t sequence);

#endif
