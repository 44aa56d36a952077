/*
 * scan_job.h - reads /proc on threads that may never come back, as any process can block the readers of its mappings.
 *
 * One thread goes through the processes. If one read takes too long, another thread goes on with the rest, and the
 * first hands in its process if it ever gets it. Each process is stamped with the time just before it was read.
 * Threads: one caller.
 */
#ifndef FASTREC_CORE_HOUSEKEEPING_SCAN_JOB_H
#define FASTREC_CORE_HOUSEKEEPING_SCAN_JOB_H

#include "base/threads/doorbell.h"
#include "base/time/record_clock.h"
#include "task/scan.h"

/* What exists before the recording, and is to be described in it. */
struct scan_scope {
	struct scan_options options;
	bool samples_kernel; /* so it matters if the kernel's addresses are hidden */
	bool whole_system;
	const uint32_t *pids; /* otherwise, the processes to start from */
	size_t pid_count;
	struct buf cgroups; /* folders, each with its NUL; if there are any, only their threads' states are read */
	bool held;	    /* they have yet to exec, so they have no children, and only our own mappings */
};

/* What it points to must outlive the job. */
struct scan_job_config {
	struct scan_scope scope;
	uint64_t sample_type;
	const struct record_clock *clock;
	struct doorbell *bell; /* rung when there is much to take, or a scan has ended */
	struct notifier notifier;
};

struct scan_progress {
	bool running;
	int shortage;	      /* for which the scan has left something out; or 0 */
	uint64_t complete_ns; /* the thread that goes on has handed in all that is older */
	uint64_t again_ns;    /* when to call again if the bell has not rung */
};

struct scan_job;

/* Returns 0 or -ENOMEM. scan_job_destroy() is due either way. */
int scan_job_create(struct scan_job **out, const struct scan_job_config *config);

/* NULL is fine. If a read is stuck, its thread and a little memory are left behind. */
void scan_job_destroy(struct scan_job *job);

/* Starts a scan; none is running. `known` is NULL for the first, and later lists the processes in the task table. */
int scan_job_start(struct scan_job *job, const struct buf *known, struct error *err);

/* Hands over what has been read, in place of the empty *records. Replaces a thread that is stuck. */
struct scan_progress scan_job_take(struct scan_job *job, struct buf *records, uint64_t now_ns);

#endif
