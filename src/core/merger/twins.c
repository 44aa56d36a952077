#include "core/merger/twins.h"

#include "core/ring/ring.h"

#include <errno.h>
#include <stdlib.h>

static void free_kept_ids(struct map64 *kept)
{
	map64_free(kept);
	free(kept);
}

void twins_free(struct twins *twins)
{
	size_t cursor = 0;

	for (const struct map64_slot *slot; (slot = map64_next(&twins->suspects, &cursor));)
		free_kept_ids(slot->pointer);
	map64_free(&twins->suspects);
}

int twins_suspect(struct twins *twins, uint32_t tid)
{
	if (map64_find(&twins->suspects, tid))
		return 0;

	struct map64 *kept = calloc(1, sizeof(*kept));
	struct map64_slot *slot = kept ? map64_insert(&twins->suspects, tid) : NULL;
	if (!slot) {
		free(kept);
		return -ENOMEM;
	}
	slot->pointer = kept;
	return 0;
}

/* Who wrote the record, through which id. The id is 0 for records that no thread's event writes in duplicate. */
static struct record_trailer writer_of(const struct twins *twins, const struct perf_event_header *record)
{
	const uint8_t *bytes = (const uint8_t *)record;
	struct record_trailer writer = { 0 };

	if (record->type == PERF_RECORD_SAMPLE) {
		writer.id = load_u64(bytes + SAMPLE_ID_OFFSET);
		writer.tid = load_u32(bytes + SAMPLE_TID_OFFSET);
	} else if (record->type != PERF_RECORD_LOST && record->type != PERF_RECORD_LOST_SAMPLES) {
		record_trailer_read(record, twins->sample_type, &writer);
	}
	return writer;
}

int twins_check(struct twins *twins, const struct perf_event_header *record, uint32_t tag)
{
	const struct record_trailer writer = writer_of(twins, record);
	const struct map64_slot *suspect = writer.id ? map64_find(&twins->suspects, writer.tid) : NULL;

	if (!suspect)
		return 0;
	if (record->type == PERF_RECORD_EXIT) {
		free_kept_ids(suspect->pointer);
		map64_remove(&twins->suspects, writer.tid);
		return 0;
	}

	struct map64_slot *kept = map64_insert(suspect->pointer, tag);
	if (!kept)
		return -ENOMEM;
	if (!kept->number)
		kept->number = writer.id;
	if (kept->number != writer.id)
		return 1;
	return record->type == PERF_RECORD_FORK ? twins_suspect(twins, ((const struct record_task *)record)->tid) : 0;
}
