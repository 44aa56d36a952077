/*
 * exits.h - reads ahead in a recording, and in the rotated files beside it, to learn when a process ended.
 *
 * It remembers only processes that have a perf map in /tmp or a jitdump. Zeroed memory is a start.
 */
#ifndef FASTREC_SYMBOL_JIT_EXITS_H
#define FASTREC_SYMBOL_JIT_EXITS_H

#include "symbol/jit/origin.h"

struct exits {
	struct map64 by_pid; /* of the processes that are remembered */
	struct buf last_path;
	uint64_t run_id;
	uint32_t first_sequence, last_sequence; /* of what has been read */
	bool has_no_more;
	uint64_t last_ns;    /* of its newest record */
	uint64_t written_ns; /* the time of day of its last file */
};

void exits_free(struct exits *exits);

/*
 * When the process that had the pid at time_ns ended, or TIME_NEVER if that is not to be found. It need not look
 * beyond the time of day until_ns.
 */
uint64_t exits_find(struct exits *exits, const struct origin *origin, uint32_t pid, uint64_t time_ns,
		    uint64_t until_ns);

#endif
