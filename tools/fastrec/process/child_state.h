/*
 * child_state.h - the state that this process was started with, kept so that its children start with the same.
 */
#ifndef FASTREC_TOOL_CHILD_STATE_H
#define FASTREC_TOOL_CHILD_STATE_H

#include <signal.h>
#include <stdbool.h>
#include <sys/resource.h>

struct child_state {
	sigset_t blocked;
	sigset_t ignored; /* among the signals whose handling the recorder changes */
	struct rlimit descriptors, locked_memory;
};

/*
 * Notes the state, then sets the recorder's own: PIPE and XFSZ ignored, children left for us to reap, and any of
 * descriptors 0 to 2 that is closed held by a stand-in, so that no file of ours gets its number.
 */
void child_state_take(struct child_state *child_state, const sigset_t *blocked_at_start);

/* Puts it all back, in a child that is about to exec. It makes only system calls, so it is safe after vfork(). */
void child_state_restore(const struct child_state *child_state, bool stdout_to_stderr);

#endif
