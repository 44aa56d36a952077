/*
 * task_set.h - the threads and processes of a task table, and how long each is remembered.
 *
 * A process is its leader. The leader is there for as long as any of its threads is, even if no record has named it.
 */
#ifndef FASTREC_TASK_STATE_TASK_SET_H
#define FASTREC_TASK_STATE_TASK_SET_H

#include "base/container/map64.h"
#include "base/time/clock.h"
#include "task/state/list.h"
#include "task/state/pid_tree.h"
#include "task/task_records.h"

/*
 * Samples follow an EXIT, so a process keeps its mappings for a while, and a thread its name for longer. Each period
 * shrinks to 100 ms while thousands of tasks are in it. The mappings from before an exec get the first one too.
 */
#define TASK_MAPS_GRACE_NS (500 * NS_PER_MS)
#define TASK_NAME_GRACE_NS (10 * NS_PER_S)

/* Each has a queue, oldest first. When the set is over a limit, the first stage that has a task gives one up. */
enum task_stage {
	STAGE_NAME_ONLY, /* exited; the kernel may still be tearing it down, in its name */
	STAGE_EXITING,	 /* a process whose last thread has just exited; call chains may still lead into its mappings */
	STAGE_REPORTED,	 /* alive for all we know, but its EXIT may have been lost */
	STAGE_SCANNED,	 /* found in /proc, so more likely to be long-lived */
	STAGE_COUNT,
};

struct task {
	uint32_t pid, tid;
	struct task *leader; /* may be the task itself */
	char name[TASK_NAME_BYTES];
	bool named;
	bool exited; /* a leader that exits before its threads keeps its stage until they have too */
	enum task_stage stage;
	uint64_t stage_ns;   /* when it entered the stage */
	uint64_t changed_ns; /* of the last record about this thread */
	struct list_link in_stage, in_process;
	struct record_namespaces *namespaces; /* without a trailer; or NULL */

	/* Only of a leader. */
	struct map_set *maps;
	struct map_set *maps_before_exec;
	uint64_t exec_ns;
	uint64_t active_ns;   /* of the last record about any of its threads */
	uint64_t replaced_ns; /* of its last birth, exec or end */
	uint32_t parent_pid;
	uint32_t live_count; /* threads that have not exited, the leader among them */
	struct list threads; /* the others */
};

/* Zeroed memory with the limits filled in is an empty set. */
struct task_set {
	struct map64 by_tid;
	struct list stages[STAGE_COUNT];
	struct map_pool pool;
	size_t task_limit, map_bytes_limit;
	uint64_t now_ns;
	uint64_t forgotten; /* live tasks dropped to stay within the limits */

	bool publishes;		    /* so it keeps the next two */
	struct pid_tree *published; /* the processes' mappings as of task_set_publish() */
	struct map64 unpublished;   /* the pids whose mappings may have changed since */
	bool missed_change;	    /* for want of memory */
};

void task_set_free(struct task_set *set);

static inline struct task *task_set_find(const struct task_set *set, uint32_t tid)
{
	const struct map64_slot *slot = map64_find(&set->by_tid, tid);

	return slot ? slot->pointer : NULL;
}

/*
 * The thread, alive: it is added or revived as needed, in place of any of another process that had its tid or pid.
 * NULL if out of memory.
 */
struct task *task_set_touch(struct task_set *set, uint32_t pid, uint32_t tid);

/* Removing a leader removes its threads. */
void task_set_remove(struct task_set *set, struct task *task);

void task_set_mark_scanned(struct task_set *set, struct task *task);
void task_set_mark_exited(struct task_set *set, struct task *task);

/* Marks every thread of a process but its leader as exited. */
void task_set_end_threads(struct task_set *set, struct task *leader);

/* The process's mappings have changed. */
void task_set_note_maps(struct task_set *set, uint32_t pid);

/* Brings `published` up to date. Returns 0 or -ENOMEM. */
int task_set_publish(struct task_set *set);

/* Sets the time, and forgets what has exited long enough before it or is over a limit. Any task may go. */
void task_set_advance(struct task_set *set, uint64_t now_ns);

#endif
