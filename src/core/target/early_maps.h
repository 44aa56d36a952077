/*
 * early_maps.h - hears of new mappings at once, so that their binaries are opened while their processes live.
 *
 * The stream has the same records, but up to a second later, since nothing wakes a reader for them. So each CPU gets a
 * second, small ring that wakes a thread for any record. It is a best effort: a ring that cannot be had or overflows
 * only means that a binary is opened later.
 */
#ifndef FASTREC_CORE_TARGET_EARLY_MAPS_H
#define FASTREC_CORE_TARGET_EARLY_MAPS_H

#include "core/target/rings.h"
#include "symbol/live/binaries.h"

/* What it points to must outlive the watch, apart from the first three. */
struct early_maps_config {
	const struct perf_event_attr *tracking; /* the stream's event for such records */
	const struct rings *rings;
	const struct buf *pids; /* whose main threads and their descendants to watch; if it is empty, every task */
	struct binaries *binaries;
	struct thread_priority priority;

	/* Called twice soon after a new binary has shown, so that its samples are seen before it is overwritten. */
	void (*flush)(void *context);
	void *context;
};

struct early_maps;

/* NULL if there is nothing to be had. */
struct early_maps *early_maps_start(const struct early_maps_config *config);
void early_maps_destroy(struct early_maps *watch); /* NULL is fine. */

#endif
