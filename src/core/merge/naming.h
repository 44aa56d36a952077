/*
 * naming.h - a worker's part in naming: each mapping record gets its binary's id, and binaries with samples are noted.
 *
 * Threads: any number of workers at once.
 */
#ifndef FASTREC_CORE_MERGE_NAMING_H
#define FASTREC_CORE_MERGE_NAMING_H

#include "base/container/map64.h"
#include "core/merge/batch_maps.h"
#include "io/write/batch_queue.h"
#include "symbol/live/build_id_list.h"

struct naming {
	struct binaries *binaries;  /* NULL if none is looked at; the task table still hears of samples */
	struct build_id_list *list; /* NULL to leave the mapping records alone */
	bool notes_samples;
	uint64_t sample_type;
	struct map64 stack_attrs; /* from the id of each event with call chains or stack dumps to its attr */
};

/* Returns 0 or -ENOMEM. The attrs must outlive the naming. */
int naming_learn_events(struct naming *naming, const struct header_info *info);
void naming_free(struct naming *naming); /* Destroys the binaries and the list too. */

/* Binaries that are being read are waited for briefly, unless *hurry is set. */
void naming_complete_mappings(const struct naming *naming, const struct batch *batch, const _Atomic bool *hurry);

void naming_note_samples(const struct naming *naming, const struct batch *batch);

#endif
