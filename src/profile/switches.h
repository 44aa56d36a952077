/*
 * switches.h - gives each sample of sched:sched_switch the time until its thread ran again, by the switch records.
 *
 * Where that time is in doubt, a wait ends at the last moment at which it is known to have lasted. Times are the
 * recording's own.
 * Memory: a wait for each thread that is off the CPU, and up to SWITCHES_MAX_HELD that have ended.
 */
#ifndef FASTREC_PROFILE_SWITCHES_H
#define FASTREC_PROFILE_SWITCHES_H

#include "io/read/data_reader.h"
#include "symbol/dso.h"

/* A LOST record comes only once its ring has room again, so long waits are held back until it may have come. */
#define SWITCHES_MAX_HELD 65536
#define SWITCHES_HELD_FROM_NS 1000000

struct wait {
	uint64_t start_ns, end_ns; /* the second is filled in */
	uint32_t event, pid, tid;
	bool is_urgent;	  /* it must be settled as soon as its thread runs */
	bool has_resumed; /* filled in: it ends where its thread ran */
	bool is_cut;	  /* filled in: it ends where records went missing */

	/* For the caller. */
	bool has_chain, lacks_command;
	uint32_t stack, thread;
	uint64_t period, cookie;
	struct dso *unresolved;
};

/* Set the first two fields and zero the rest. */
struct switches {
	void (*settle)(void *context, const struct wait *wait); /* gets each wait exactly once */
	void *context;

	bool has_records, is_cpu_wide; /* by the switch records so far */
	bool is_used;		       /* it wants switches_pass_time() */
	bool is_cutting;
	uint64_t now_ns;
	struct map64 open;	/* by tid; each points to a list of waits */
	struct map64 cpus;	/* the time of each one's last record */
	struct map64 exited[2]; /* tids, in the newer set and the older one */
	struct buf held;	/* of struct wait, by end_ns */
};

/* Each returns false if out of memory. */

/* Begins a wait for the sample that was last given to switches_pass_time(). */
bool switches_begin_wait(struct switches *switches, const struct wait *wait);

/* Takes any sample. */
bool switches_pass_time(struct switches *switches, const struct data_record *record);

/* Takes any other record. */
bool switches_learn(struct switches *switches, const struct data_record *record);

/* Ends all waits at the last record, and frees everything. It may be used again afterwards. */
void switches_finish(struct switches *switches);

#endif
