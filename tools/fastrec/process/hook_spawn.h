/*
 * hook_spawn.h - starts one hook: a shell in a process group of its own, with FASTREC_* in its environment.
 */
#ifndef FASTREC_TOOL_HOOK_SPAWN_H
#define FASTREC_TOOL_HOOK_SPAWN_H

#include "base/container/buf.h"
#include "fastrec/process/child_state.h"

/* Each appends FASTREC_name=value and a NUL. */
void hook_variable_text(struct buf *variables, const char *name, const char *value);
void hook_variable_number(struct buf *variables, const char *name, uint64_t value);

/* The variables replace those of the same name in our environment. Returns the pid, or a negative errno. */
pid_t hook_spawn(const char *command, const struct buf *variables, const struct child_state *child_state,
		 bool stdout_to_stderr);

#endif
