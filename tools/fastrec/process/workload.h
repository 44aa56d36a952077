/*
 * workload.h - the launched command. It is forked early, so that events can be opened on it, and execs when released.
 */
#ifndef FASTREC_TOOL_WORKLOAD_H
#define FASTREC_TOOL_WORKLOAD_H

#include "base/container/buf.h"
#include "base/error.h"
#include "fastrec/process/child_state.h"

/* Zeroed memory is no workload, and every call but workload_fork() then does nothing. */
struct workload {
	const char *name;
	pid_t pid;
	bool alive; /* not reaped yet */
	bool released;
	int channel;	 /* while alive: carries the word to go one way, and the errno of a failed exec the other */
	int wait_status; /* once reaped */
};

/* Finds a command as a shell would, and checks that it and its #! interpreter can be run. Replaces *path. */
int workload_find(const char *name, struct buf *path, struct error *err);

/* Call it before any thread is started. argv ends with NULL. */
int workload_fork(struct workload *workload, const char *path, char *const *argv, const struct child_state *child_state,
		  bool stdout_to_stderr, struct error *err);

void workload_release(struct workload *workload);

/* Whether it has a handler for INT, or blocks it, and so may take a while to act on one. True if that is unknown. */
bool workload_handles_interrupt(const struct workload *workload);

/* Asks it to end, with TERM. */
void workload_terminate(const struct workload *workload);

/* Does not block. Returns 1 if it has just ended, 0 if nothing is new, or a negative errno if it could not exec. */
int workload_reap(struct workload *workload, struct error *err);

/* Ends and reaps a workload that was never released. */
void workload_cancel(struct workload *workload);

#endif
