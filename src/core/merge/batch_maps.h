/*
 * batch_maps.h - what a batch carries for its worker besides the records: the mappings as each sample saw them, and the
 * binaries of its mapping records.
 *
 * Threads: the merger fills it, and clears it once the batch is encoded. In between, the worker reads it.
 */
#ifndef FASTREC_CORE_MERGE_BATCH_MAPS_H
#define FASTREC_CORE_MERGE_BATCH_MAPS_H

#include "symbol/live/binaries.h"
#include "task/table.h"

#define BATCH_MAX_VIEWS 1024 /* each can keep a few KiB of the table from being freed */

struct batch_view {
	size_t first_record; /* it holds from this one to the next view's */
	struct task_view view;
};

struct batch_mapping {
	struct perf_event_header *record; /* for the worker to complete */
	struct mapped_binary *binary;	  /* held */
};

/* Zeroed memory is an empty one. */
struct batch_maps {
	struct buf views, mappings; /* of the two structs above */
	struct task_table *table;
	struct binaries *binaries;
};

static inline size_t batch_maps_view_count(const struct batch_maps *maps)
{
	return maps->views.size / sizeof(struct batch_view);
}

/* Both return 0 or -ENOMEM. */
int batch_maps_add_view(struct batch_maps *maps, struct task_table *table, size_t first_record);
int batch_maps_add_mapping(struct batch_maps *maps, struct binaries *binaries, struct batch_mapping mapping);

void batch_maps_clear(struct batch_maps *maps);

#endif
