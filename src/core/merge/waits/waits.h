/*
 * waits.h - --off-cpu: follows each thread through the ordered stream, and makes a sample of each wait when it ends.
 *
 * A wait lasts from a thread's switch-out record to its next switch-in, and has the stack of the kernel's sample just
 * before. Waits below the threshold are summed: see timer.h.
 *
 * Time is counted only from the start on, outside pauses, and while no switch record can be missing.
 * Threads: the merger's. The times that it gives never fall, but for a split that `prepare` makes.
 */
#ifndef FASTREC_CORE_MERGE_WAITS_WAITS_H
#define FASTREC_CORE_MERGE_WAITS_WAITS_H

#include "core/ring/reader.h"
#include "io/write/header.h"

/* Whose waits are recorded. */
struct wait_scope {
	uint64_t threshold_ns;
	bool starts_paused;
	bool per_cpu;		    /* the target is whole CPUs, so each thread that a scan reports is part of it */
	bool tracks_others;	    /* threads outside the target have switch records too, as with -G */
	const struct cpu_set *cpus; /* only the waits that begin on these; or NULL */
	const uint32_t *tids;	    /* the threads that were attached to */
	size_t tid_count;
};

/* What it points to must outlive the waits. */
struct waits_config {
	const struct wait_scope *scope;
	const struct event *events;	       /* some are of --off-cpu */
	const struct header_info *header_info; /* for their ids */
	const struct reader_source *sources;
	size_t source_count;
	uint64_t tracked_ns; /* from when every switch has its record */
	size_t most_threads, most_stack_bytes;
	const struct notifier *notifier;
};

struct wait_sink {
	/* A sample of at most so many bytes is about to come. It may call waits_split() for an earlier time. */
	void (*prepare)(void *context, uint64_t time_ns, size_t record_bytes);
	/* The sample is on loan. It must not call a function that changes the waits. */
	void (*take)(void *context, const struct perf_event_header *sample, uint64_t time_ns, uint32_t tag);
	void *context;
};

enum waits_step {
	WAITS_PAUSE,
	WAITS_RESUME,
	WAITS_GAP_BEGINS, /* switch records may be missing from here on, so every open wait ends */
	WAITS_GAP_ENDS,
};

struct waits;

/* Returns 0 or -ENOMEM. */
int waits_create(struct waits **out, const struct waits_config *config, struct wait_sink sink);
void waits_destroy(struct waits *waits); /* NULL is fine. */

/* Whether memory has run out, so that waits may be missing. */
bool waits_failed(const struct waits *waits);

/* Whether the tag is that of a sample of --off-cpu; and then the attr of those that the sink is given. */
bool waits_own(const struct waits *waits, uint32_t tag);
const struct perf_event_attr *waits_attr(const struct waits *waits, uint32_t tag);

/*
 * Takes any entry, before the task table does. now_ns is where the stream is, which is later for a late entry. The
 * entry's record must stay valid until waits_keep_stacks(), which copies what is still needed.
 */
void waits_take(struct waits *waits, const struct lane_entry *entry, uint64_t now_ns);
void waits_keep_stacks(struct waits *waits);

void waits_start(struct waits *waits, uint64_t now_ns);
void waits_step(struct waits *waits, enum waits_step step, uint64_t now_ns);

/* Makes samples of all the time up to now: of each sum, and of each open wait so far. Those then go on. */
void waits_split(struct waits *waits, uint64_t now_ns);

#endif
