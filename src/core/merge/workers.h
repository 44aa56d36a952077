/*
 * workers.h - the threads that turn batches of references into the bytes of a file, straight from the lanes.
 *
 * Threads: the merger's, and the creator's before the merger starts and after it has ended.
 */
#ifndef FASTREC_CORE_MERGE_WORKERS_H
#define FASTREC_CORE_MERGE_WORKERS_H

#include "core/merge/naming.h"

/* What it points to must outlive the workers. */
struct workers_config {
	struct batch_queue *queue;
	const struct naming *naming;
	size_t count, batch_bytes;
	int32_t level; /* zstd's; 0 for plain */
	bool stream, unwinds;
	struct thread_priority priority; /* prefers_realtime holds only while they hurry */
};

struct workers;

int workers_start(struct workers **out, const struct workers_config *config, struct error *err);
void workers_destroy(struct workers *workers); /* NULL is fine. The queue is closed. */

/* While they hurry, each batch that is begun gets level 1, and they run ahead of every ordinary task if allowed. */
void workers_hurry(struct workers *workers, bool hurry);

struct workers_totals {
	uint64_t cpu_ns;
	uint64_t hurried_batches; /* that got a lower level than was asked for */
};

/* Waits for the threads, which end once the queue is closed and empty. */
struct workers_totals workers_join(struct workers *workers);

#endif
