/*
 * process.h - what /proc says about a live process that decides which perf map is its own.
 */
#ifndef FASTREC_SYMBOL_JIT_PROCESS_H
#define FASTREC_SYMBOL_JIT_PROCESS_H

#include "base/time/clock.h"

#include <stdbool.h>

#define PROCESS_UIDS 4 /* real, effective, saved, and for the file system */

struct process_facts {
	uint32_t tid;	    /* of a thread that has not exited */
	uint32_t inner_pid; /* as the process sees it */
	uint32_t uids[PROCESS_UIDS];
	uint32_t copied_pid; /* of the live parent that it was forked from, if neither has called exec since */
	uint64_t start_ns;   /* on CLOCK_BOOTTIME, rounded down to a tick */
	uint64_t tick_ns;
	uint64_t mounts;	     /* the inode of its mount namespace */
	uint64_t monotonic_shift_ns; /* what its time namespace adds, less what ours does, modulo 2^64 */
};

/* Returns 0, a shortage, or -ESRCH, as for a zombie. */
int process_read(uint32_t pid, struct process_facts *out);

/* Whether the process that started then still has a thread. In a shortage it is taken to. */
bool process_lives(uint32_t pid, uint64_t start_ns);

/* What to add to a time on the clock, modulo 2^64, to get the time of day. */
static inline uint64_t wall_shift_ns(clockid_t clock)
{
	return clock_now_ns(CLOCK_REALTIME) - clock_now_ns(clock);
}

#endif
