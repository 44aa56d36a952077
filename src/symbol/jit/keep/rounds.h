/*
 * rounds.h - the keeper's thread: it decides when each process is looked at, and when a file has all that it needs.
 *
 * It does no I/O itself. An errand makes each look, and one that is late is left to finish while another takes over.
 */
#ifndef FASTREC_SYMBOL_JIT_KEEP_ROUNDS_H
#define FASTREC_SYMBOL_JIT_KEEP_ROUNDS_H

#include "symbol/jit/keep/roster.h"
#include "symbol/threads/errand.h"

#define ROUNDS_MAX_LATE 8

struct look {
	struct errand *errand;
	struct member *member;
	uint64_t started_ns;
	uint64_t mounts; /* as in process_facts; 0 while it only identifies */
	bool identifies;
};

struct rounds {
	/* The listener and the thread share these, under the lock. */
	pthread_mutex_t lock;
	pthread_cond_t changed;
	struct roster roster;
	struct buf ended_files; /* their numbers, until a round for them begins */
	uint32_t next_sequence; /* of the first file that has not ended */
	uint64_t shift_ns;	/* as in struct watch */
	bool stopping;

	/* The rest is the thread's. Its times are on CLOCK_MONOTONIC. */
	struct notifier notifier;
	struct cabinet cabinet;
	struct errand *errand; /* an idle one, or NULL */
	struct look late[ROUNDS_MAX_LATE];
	size_t late_count;
	struct list waiting;	  /* members that have more to read, while the outbox is full */
	struct buf closing_files; /* those of the current round */
	size_t owed_looks;	  /* for them */
	uint64_t next_round_ns;
	uint64_t descriptors, max_descriptors;
	bool has_warned_of_overflow, has_warned_of_delay;
};

void rounds_init(struct rounds *rounds, const struct notifier *notifier);

/* Works until rounds_stop(), and returns 0; or fails at once. Neither is called with the lock held. */
int rounds_run(struct rounds *rounds, const struct outbox_config *config, struct error *err);
void rounds_stop(struct rounds *rounds);

void rounds_free(struct rounds *rounds);

#endif
