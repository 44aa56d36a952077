#include "core/merge/dedup.h"

#include "core/ring/ring.h"
#include "core/ring/tag.h"

#include <errno.h>
#include <stdlib.h>

static void free_kept_ids(struct map64 *kept)
{
	map64_free(kept);
	free(kept);
}

void dedup_free(struct dedup *dedup)
{
	size_t cursor = 0;

	for (const struct map64_slot *slot; (slot = map64_next(&dedup->suspects, &cursor));)
		free_kept_ids(slot->pointer);
	map64_free(&dedup->suspects);
}

int dedup_suspect(struct dedup *dedup, uint32_t tid)
{
	if (map64_find(&dedup->suspects, tid))
		return 0;

	struct map64 *kept = calloc(1, sizeof(*kept));
	struct map64_slot *slot = kept ? map64_insert(&dedup->suspects, tid) : NULL;
	if (!slot) {
		free(kept);
		return -ENOMEM;
	}
	slot->pointer = kept;
	return 0;
}

/* Who wrote the record, through which id. The id is 0 for records that no thread's event writes in duplicate. */
static struct record_trailer writer_of(const struct dedup *dedup, const struct perf_event_header *record)
{
	const uint8_t *bytes = (const uint8_t *)record;
	struct record_trailer writer = { 0 };

	if (record->type == PERF_RECORD_SAMPLE) {
		writer.id = load_u64(bytes + SAMPLE_ID_OFFSET);
		writer.tid = load_u32(bytes + SAMPLE_TID_OFFSET);
	} else if (record->type != PERF_RECORD_LOST && record->type != PERF_RECORD_LOST_SAMPLES) {
		record_trailer_read(record, dedup->sample_type, &writer);
	}
	return writer;
}

/* Returns 1 for a second copy, 0 for others, or -ENOMEM. */
static int check(struct dedup *dedup, const struct perf_event_header *record, uint32_t tag)
{
	const struct record_trailer writer = writer_of(dedup, record);
	const struct map64_slot *suspect = writer.id ? map64_find(&dedup->suspects, writer.tid) : NULL;

	if (!suspect)
		return 0;
	if (record->type == PERF_RECORD_EXIT) {
		free_kept_ids(suspect->pointer);
		map64_remove(&dedup->suspects, writer.tid);
		return 0;
	}

	struct map64_slot *kept = map64_insert(suspect->pointer, tag & ~TAG_SIDE_BAND);
	if (!kept)
		return -ENOMEM;
	if (!kept->number)
		kept->number = writer.id;
	if (kept->number != writer.id)
		return 1;
	return record->type == PERF_RECORD_FORK ? dedup_suspect(dedup, ((const struct record_task *)record)->tid) : 0;
}

bool dedup_drops(struct dedup *dedup, const struct lane_entry *entry)
{
	if (!dedup->suspects.count || (entry->tag & TAG_UNRECORDED))
		return false;

	const int verdict = check(dedup, lane_entry_data(entry), entry->tag);
	dedup->failed |= verdict < 0;
	return verdict > 0;
}

size_t dedup_filter(struct dedup *dedup, const struct lane_entry **entries, size_t count)
{
	size_t kept = 0;

	if (!dedup->suspects.count)
		return count;
	for (size_t i = 0; i < count; i++)
		if (!dedup_drops(dedup, entries[i]))
			entries[kept++] = entries[i];
	return kept;
}
