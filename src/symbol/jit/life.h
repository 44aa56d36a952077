/*
 * life.h - what the records say about a process, from its fork or exec to its next exec or its exit.
 *
 * Unlike the task table, it carries on from one rotated file to the next.
 */
#ifndef FASTREC_SYMBOL_JIT_LIFE_H
#define FASTREC_SYMBOL_JIT_LIFE_H

#include "base/container/map64.h"
#include "io/read/data_reader.h"

#define LIFE_MAX_ANCESTORS 32

struct listing;

/* A time is 0 if it is unknown. */
struct life {
	uint32_t pid, references, ancestors;
	uint64_t fork_ns, exec_ns;
	bool has_code;	     /* a mapping that may hold JIT code, of its own or inherited */
	struct life *parent; /* whose code it had at fork_ns; NULL after an exec */

	char *dump_path; /* of the jitdump that it mapped, or NULL */
	uint64_t dump_inode, dump_mapped_ns;

	bool has_exited;
	uint64_t active_ns; /* when it exited, or was last asked about */
	uint64_t part;	    /* the last to tell of it */
	struct listing *listing;
};

/* Set free_listing, and zero the rest. */
struct lives {
	void (*free_listing)(struct listing *listing);
	struct map64 by_pid;
	uint64_t part; /* for the caller to count */
	bool failed;
};

void lives_clear(struct lives *lives);

/* Takes any record but a sample. */
void lives_learn(struct lives *lives, const struct data_record *record);

/* The current life of the pid, which may be new. NULL if out of memory. */
struct life *lives_get(struct lives *lives, uint32_t pid);

/* Forgets processes that exited some time before now_ns, and those of which no part since oldest_part has told. */
void lives_sweep(struct lives *lives, uint64_t now_ns, uint64_t oldest_part);

#endif
