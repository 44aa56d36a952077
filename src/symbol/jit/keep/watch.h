/*
 * watch.h - holds on to one process's perf map and jitdump, and reads what it adds to them.
 *
 * Its times are on the records' clock. A call takes as long as the process's file systems do.
 */
#ifndef FASTREC_SYMBOL_JIT_KEEP_WATCH_H
#define FASTREC_SYMBOL_JIT_KEEP_WATCH_H

#include "symbol/jit/follower.h"
#include "task/binary_id.h"

#define WATCH_FILES 2 /* by INDEX_DUMP and INDEX_MAP */
#define WATCH_DUMPS 2 /* a scan finds the parent's too */

struct dump_mapping {
	char *path; /* or NULL */
	struct binary_id id;
	uint64_t start, end;
	uint64_t time_ns; /* 0 if a scan may have found it */
};

/* What the records say of a process. A time is 0 if it is unknown. */
struct recorded_process {
	uint32_t pid;
	uint64_t fork_ns;
	uint64_t first_ns;			/* of the earliest record that made it of interest */
	uint64_t exit_ns;			/* of the last thread to exit, once the leader has */
	uint64_t successor_ns;			/* when another process got its pid */
	struct dump_mapping dumps[WATCH_DUMPS]; /* the latest first */
	uint32_t dump_count;			/* ever */
};

struct watched_file {
	int fd;
	struct follower follower;
	bool has_more;
	enum jit_problem problem;
	uint64_t looked_ns;
	uint64_t since_ns, seen_ns; /* what the last look found was written between these times */

	/* For the caller to take and clear. */
	struct buf text;
	bool was_rewritten;
};

struct watch {
	/* Set these before each call. */
	struct recorded_process recorded; /* the watch owns its paths */
	uint64_t shift_ns;		  /* from CLOCK_MONOTONIC to the records' clock, modulo 2^64 */
	bool may_hold;			  /* descriptors, until the next call */
	bool may_read;
	bool wants_news; /* rather than only the rest of what the last look found */

	/* A process that went before it was identified is taken to have had our /tmp, and these uids. */
	bool is_identified, was_seen_alive, has_gone;
	struct process_facts facts;
	uint64_t begin_ns, alive_ns;
	uint64_t gone_ns; /* it was gone by then */
	int tmp_fd;
	bool has_our_tmp;
	uint32_t dump_count;
	uint64_t dump_mapped_ns;
	struct watched_file files[WATCH_FILES];
};

void watch_init(struct watch *watch);
void watch_free(struct watch *watch);

/* Reads only /proc. It may leave the process unidentified for want of descriptors or memory. */
void watch_identify(struct watch *watch);

void watch_look(struct watch *watch);

/* Makes the next look read everything again. */
void watch_restart(struct watch *watch);

/*
 * Whether a periodic look may be left out. Most runtimes on a host write no map, and a first one also names the code
 * that ran before it. The time is given on the records' clock and on CLOCK_BOOTTIME.
 */
bool watch_may_rest(const struct watch *watch, uint64_t record_ns, uint64_t boot_ns);

uint32_t watch_descriptors(const struct watch *watch);

static inline bool watch_has_more(const struct watch *watch)
{
	return watch->files[0].has_more || watch->files[1].has_more;
}

#endif
