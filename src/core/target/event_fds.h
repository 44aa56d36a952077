/*
 * event_fds.h - every open event: one descriptor for each event, CPU and watched task, writing to its CPU's ring.
 *
 * Threads: one caller, and the housekeeper, which may read the loss counters at any time.
 */
#ifndef FASTREC_CORE_TARGET_EVENT_FDS_H
#define FASTREC_CORE_TARGET_EVENT_FDS_H

#include "core/target/rings.h"

struct event_fd {
	int fd; /* -1 while its CPU has not been online, or for a tracking event that another stands in for */
	uint32_t event;
	uint32_t pid, tid; /* 0 if it is cpu_wide */
	bool cpu_wide;
	uint64_t id;
	uint64_t file_id;      /* its first id, which stays when it is reopened */
	uint64_t lost_read;    /* its counter when that was last read */
	uint64_t lost_carried; /* unreported losses of the descriptor that it replaced */
};

#define EVENT_READ_MAX_WORDS (16 * KIB / 8) /* the kernel allows no group whose reading is larger */

/* Reads the counter, in its event's read_format. Returns the size in bytes, or 0. */
size_t event_fd_read(const struct event_fd *descriptor, uint64_t values[EVENT_READ_MAX_WORDS]);

struct event_fds;

/* cpus limits the sampling events, unless it is NULL. What the arguments point to must outlive the descriptors. */
int event_fds_create(struct event_fds **out, struct event_list *events, const struct rings *rings,
		     const struct cpu_set *cpus, struct error *err);
void event_fds_destroy(struct event_fds *fds); /* NULL is fine. */

/* Raises the soft limit on descriptors to the hard one. Call it first: the rings need some for each CPU too. */
void event_fds_raise_soft_limit(void);

/*
 * If so many tasks, and so many other descriptors, do not fit the hard limit, raises it where that is allowed. Failing
 * that, and before any task is opened, it may let the first event do the tracking too, as perf's does; lost samples
 * and lost tracking can then not be told apart. Else it says how many are needed.
 */
int event_fds_make_room(struct event_fds *fds, size_t task_count, size_t other_count, bool may_share,
			struct error *err);

/* Whether that has happened, so that disabling the first event leaves a gap in the tracking. */
bool event_fds_share_tracking(const struct event_fds *fds);

/* Opens on every CPU the events that watch CPUs: all of them if `all`, else the cpu_wide ones. */
int event_fds_open_cpus(struct event_fds *fds, bool all, struct error *err);

/* Opens the other events on one thread. Returns -ESRCH if it has exited. */
int event_fds_open_task(struct event_fds *fds, uint32_t pid, uint32_t tid, struct error *err);

/* Opens anew, disabled, the events that watch a CPU which has come online. */
int event_fds_reopen_cpu(struct event_fds *fds, size_t lane, struct error *err);

/* Enables or disables the reopened events of that CPU, to match the rest. */
void event_fds_restore_cpu(struct event_fds *fds, size_t lane);

/* Enables or disables the events that `selects` returns true for. */
void event_fds_set_enabled(struct event_fds *fds, bool enabled,
			   bool (*selects)(const struct event *event, const void *argument), const void *argument);

/* The dummy event that reports forks, execs and mappings. */
const struct event *event_fds_tracker(const struct event_fds *fds);

/* Valid until something is opened. */
const struct event_fd *event_fds_of_lane(const struct event_fds *fds, size_t lane, size_t *count);

struct loss_counters event_fds_loss_counters(struct event_fds *fds);

/* Writes off all losses so far, as being from before the recording. */
void event_fds_forget_losses(struct event_fds *fds);

#endif
