/*
 * contents.h - what goes into a file: the synthesized records that open it, then the stream, counted on the way.
 *
 * It keeps the task table from which the synthesized records are made. Where a file ends is its caller's business.
 * Threads: the merger's, apart from contents_figures().
 */
#ifndef FASTREC_CORE_MERGE_CONTENTS_H
#define FASTREC_CORE_MERGE_CONTENTS_H

#include "core/merge/batcher.h"
#include "core/ring/tag.h"
#include "task/table.h"

/* What it points to must outlive the contents. */
struct contents_config {
	struct batcher *batcher;
	size_t batch_bytes, lane_count;
	uint64_t sample_type;
	bool has_stack_dumps; /* so a reader must not find two copies of a library in a process */
	struct task_limits task_limits;
	const struct perf_event_attr *tracking;
	struct binaries *binaries; /* or NULL */
	const struct record_clock *clock;
	const struct notifier *notifier;
};

/* A record on its way. */
struct item {
	const struct perf_event_header *record;
	uint64_t time_ns;
	uint32_t tag;
	bool in_lane; /* a reader's, so it can be left there until its batch is encoded */
};

struct contents_figures {
	uint64_t time_ns; /* when they were taken */
	uint64_t dropped_samples, expired_samples;
};

struct contents;

/* Returns 0 or -ENOMEM. */
int contents_create(struct contents **out, const struct contents_config *config);
void contents_destroy(struct contents *contents); /* NULL is fine. */

/* 0, or why nothing more may be added: -ENOMEM, or -ETIMEDOUT for a writer that was abandoned. */
int contents_status(const struct contents *contents);

/* Of the file: its bytes of records in submitted batches, and the time of the newest record in this or any before. */
uint64_t contents_raw_bytes(const struct contents *contents);
uint64_t contents_newest_ns(const struct contents *contents);

const struct task_table *contents_table(const struct contents *contents);

/* Is shown each record but a sample as it leaves the merge, whatever becomes of it. It may mend the record. */
void contents_preview(struct contents *contents, struct item item);

/* Takes note of a record that goes in no file. */
void contents_learn(struct contents *contents, struct item item);

/* Lets go of the binaries of processes that have exited. Unless time_ns is 0, moves the task table on to it. */
void contents_tend(struct contents *contents, uint64_t time_ns);

/* Opens an empty file with the task table as of time_ns, and submits that as a checkpoint. */
void contents_synthesize(struct contents *contents, uint64_t time_ns);

bool contents_has_room(struct contents *contents, size_t record_bytes);

/* Opens a batch for so many bytes. None is open. */
void contents_open_batch(struct contents *contents, size_t bytes);

/* Adds any record. If the open batch has no room for it, it gets a batch of its own. */
void contents_add(struct contents *contents, struct item item);

/*
 * The fast way for what is usual: takes entries of the readers' lanes for as long as they are samples to record, in
 * order, older than before_ns and fit the open batch. Returns how many. They must be part of a pull of the merge,
 * as it reads MERGE_LOOK_AHEAD places further.
 */
size_t contents_add_samples(struct contents *contents, const struct lane_entry *const *entries, size_t count,
			    uint64_t before_ns);

/* Counts a record that comes after the last file has ended; and samples that a dump had to leave out. */
void contents_count_dropped(struct contents *contents, struct item item);
void contents_count_expired(struct contents *contents, uint64_t samples);

/* Submits the open batch, if there is one or the step has anything to do. After STEP_ROTATE, the file is empty. */
void contents_submit(struct contents *contents, enum write_step step);

/* Makes the counts so far those that contents_figures() gives, which also copies each lane's. */
void contents_show_figures(struct contents *contents);
struct contents_figures contents_figures(struct contents *contents, struct record_counts *lanes);

#endif
