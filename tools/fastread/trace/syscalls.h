/*
 * syscalls.h - joins each system call's entry to its exit.
 *
 * The line is printed at the exit and has the exit's time, so the trace stays in order while a call blocks.
 * Memory: one entry for each live thread that has made a call.
 */
#ifndef FASTREAD_TRACE_SYSCALLS_H
#define FASTREAD_TRACE_SYSCALLS_H

#include "fastread/trace/lines.h"

/* A thread can be in one call of each: the same call, if both kinds of tracepoint were recorded. */
enum syscall_family {
	SYSCALL_RAW,   /* raw_syscalls:sys_enter and sys_exit */
	SYSCALL_NAMED, /* syscalls:sys_enter_NAME and sys_exit_NAME */
};

/* Set `out`, and zero the rest. If memory runs out, out->failed is set. */
struct syscalls {
	struct buf *out;
	uint64_t now_ns; /* the newest time in the trace; the caller updates it */
	struct map64 calls;
};

/* An entry or an exit. */
struct syscall_edge {
	enum syscall_family family;
	struct actor actor;
	uint64_t time_ns;
	const char *name; /* it outlives the call; NULL in an exit that does not say */
};

void syscalls_free(struct syscalls *syscalls);

/* Returns an empty buffer for the caller to put the escaped arguments in; NULL if out of memory. */
struct buf *syscalls_enter(struct syscalls *syscalls, const struct syscall_edge *entry);

/* Appends the call's line, without the newline. */
void syscalls_exit(struct syscalls *syscalls, const struct syscall_edge *exit, int64_t result);

/* Each prints, with "= ?", calls whose exit will not be seen. */
void syscalls_end_thread(struct syscalls *syscalls, uint32_t tid);
void syscalls_end_all(struct syscalls *syscalls);

/*
 * For a live trace that has run out of input: prints, with "...", the calls that have been open for a while by the wall
 * clock. Returns the milliseconds until the next one is due, or -1.
 */
int syscalls_announce(struct syscalls *syscalls, uint64_t wall_ns);

#endif
