/*
 * descriptors.h - every open event: one descriptor for each event, CPU and watched task, writing to its CPU's ring.
 *
 * Threads: one caller, and the merger, which may read the loss counters at any time.
 */
#ifndef FASTREC_CORE_TARGET_DESCRIPTORS_H
#define FASTREC_CORE_TARGET_DESCRIPTORS_H

#include "core/merger/losses.h"
#include "core/target/rings.h"

struct descriptor {
	int fd; /* -1 while its CPU has not been online */
	uint32_t event;
	bool cpu_wide;
	uint64_t id;
	uint64_t file_id;      /* its first id, which stays when it is reopened */
	uint64_t lost_read;    /* its counter when that was last read */
	uint64_t lost_carried; /* unreported losses of the descriptor that it replaced */
};

struct descriptors;

/* cpus limits the sampling events, unless it is NULL. What the arguments point to must outlive the descriptors. */
int descriptors_create(struct descriptors **out, struct event_list *events, const struct rings *rings,
		       const struct cpu_set *cpus, struct error *err);
void descriptors_destroy(struct descriptors *descriptors); /* NULL is fine. */

/* Raises the soft limit on descriptors to the hard one. Call it first: the rings need some for each CPU too. */
void descriptors_raise_soft_limit(void);

/* If so many tasks do not fit the hard limit, raises it where that is allowed, or says how many are needed. */
int descriptors_make_room(const struct descriptors *descriptors, size_t task_count, struct error *err);

/* Opens on every CPU the events that watch CPUs: all of them if `all`, else the cpu_wide ones. */
int descriptors_open_cpus(struct descriptors *descriptors, bool all, struct error *err);

/* Opens the other events on one thread. Returns -ESRCH if it has exited. */
int descriptors_open_task(struct descriptors *descriptors, uint32_t tid, struct error *err);

/* Opens anew, disabled, the events that watch a CPU which has come online. */
int descriptors_reopen_cpu(struct descriptors *descriptors, size_t lane, struct error *err);

/* Enables or disables the reopened events of that CPU, to match the rest. */
void descriptors_restore_cpu(struct descriptors *descriptors, size_t lane);

/* Enables or disables the events that `selects` returns true for. */
void descriptors_set_enabled(struct descriptors *descriptors, bool enabled,
			     bool (*selects)(const struct event *event, const void *argument), const void *argument);

/* Valid until something is opened. */
const struct descriptor *descriptors_of_lane(const struct descriptors *descriptors, size_t lane, size_t *count);

struct loss_counters descriptors_loss_counters(struct descriptors *descriptors);

/* Writes off all losses so far, as being from before the recording. */
void descriptors_forget_losses(struct descriptors *descriptors);

#endif
