/*
 * roster.h - the processes that have JIT code, as far as the records tell, and which of them need a look.
 *
 * It does no I/O. Records may come twice, and the early ones in any order.
 * Threads: one at a time.
 */
#ifndef FASTREC_SYMBOL_JIT_KEEP_ROSTER_H
#define FASTREC_SYMBOL_JIT_KEEP_ROSTER_H

#include "symbol/jit/keep/filing.h"
#include "task/state/list.h"

#define ROSTER_MAX_PROCESSES 16384
#define ROSTER_MAX_ANCESTORS 32

struct member {
	struct recorded_process recorded;
	uint64_t lived_ns;	  /* a time by which it had begun */
	uint64_t mapped_ns;	  /* of its own last mapping of JIT code or a jitdump */
	uint64_t first_mapped_ns; /* of its first; 0 once the ordered records have had one */
	uint64_t exec_ns;	  /* of its last exec */
	struct member *parent;	  /* whose code it had at forked_ns */
	uint64_t forked_ns;
	uint64_t asked_ns; /* the last fork for which it was queued */
	uint32_t ancestors, references;
	bool is_past_exit; /* the ordered records have come to its EXIT */
	bool wants_news;

	struct list_link in_stage; /* of `live`, `ended`, or neither while only its children need it */
	struct list_link in_queue;
	struct list *stage, *queue; /* or NULL */

	/* The rest is the keeper's. */
	struct watch *watch; /* NULL before its first look and after its last */
	struct filing filing;
	uint64_t ended_ns; /* on CLOCK_MONOTONIC */
	uint32_t descriptors;
	bool is_busy, owes_file, has_looked_for_file;
};

/* Zeroed memory is an empty one. */
struct roster {
	struct map64 by_pid;
	struct list live, ended;
	struct list due;
	size_t count;
	uint64_t ordered_ns; /* how far the ordered records have come */
	bool has_overflowed;
};

/* Takes what a symbol_listener's on_task does. */
void roster_learn(struct roster *roster, const struct perf_event_header *record, uint64_t time_ns, uint64_t now_ns,
		  bool early);

/* Says that a member was forked, before the recording began, from a process that may not be one yet. */
void roster_link(struct roster *roster, struct member *child, uint32_t parent_pid, uint64_t fork_ns, uint64_t now_ns);

/* Moves it to the end of a queue, or with NULL out of any. */
void member_queue(struct member *member, struct list *queue);

/* Queues a live member for a look. */
void roster_ask(struct roster *roster, struct member *member);

void roster_end(struct roster *roster, struct member *member);

/* It is freed once its children are. The caller has seen to its watch. */
void roster_remove(struct roster *roster, struct member *member);

static inline struct member *first_in_stage(const struct list *stage)
{
	return stage->first ? LIST_MEMBER(stage->first, struct member, in_stage) : NULL;
}

static inline struct member *next_in_stage(const struct member *member)
{
	return member->in_stage.next ? LIST_MEMBER(member->in_stage.next, struct member, in_stage) : NULL;
}

#endif
