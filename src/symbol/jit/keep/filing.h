/*
 * filing.h - puts what a watch has read into one process's items in the store, and lists them in its pid's index.
 */
#ifndef FASTREC_SYMBOL_JIT_KEEP_FILING_H
#define FASTREC_SYMBOL_JIT_KEEP_FILING_H

#include "symbol/jit/keep/outbox.h"
#include "symbol/jit/keep/watch.h"

/* Zeroed memory is that of a process with nothing stored. Times are on the records' clock. */
struct filing {
	uint32_t pid;
	uint64_t owner; /* for the outbox; 0 until there is an index */
	uint64_t begin_ns, end_ns;
	uint64_t exec_ns; /* the last that the index has */
	bool has_parent;
	enum jit_problem problem;
	struct buf generations; /* that files may still need */
	bool is_open[WATCH_FILES];
	uint64_t since_ns[WATCH_FILES]; /* of the latest generation */
	uint64_t needed_by;		/* one more than the number of the last file that was said to need it */
};

/* What all filings share. */
struct cabinet {
	struct outbox *outbox;
	uint64_t last_owner;
};

void filing_free(struct filing *filing);

/* Takes the watch's text. */
void filing_take(struct filing *filing, struct cabinet *cabinet, struct watch *watch);

/* Makes an index if there is none. */
void filing_set_parent(struct filing *filing, struct cabinet *cabinet, uint32_t pid, uint64_t fork_ns);

/* These only add to an index that is there. */
void filing_set_exec(struct filing *filing, struct cabinet *cabinet, uint64_t exec_ns);
void filing_end(struct filing *filing, struct cabinet *cabinet, uint64_t end_ns);

/* If the store has refused something, starts afresh with new generations and returns true. */
bool filing_recover(struct filing *filing, struct cabinet *cabinet);

/* A child was forked at that time, so what the process had then is needed as long as the process is. */
void filing_pin(struct filing *filing, uint64_t fork_ns);

/* Says that a file needs the items, and then forgets generations that were replaced before before_ns. */
void filing_need(struct filing *filing, struct cabinet *cabinet, uint32_t sequence, uint64_t before_ns);

static inline bool filing_has_items(const struct filing *filing)
{
	return filing->generations.size != 0;
}

#endif
