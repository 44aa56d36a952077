#include "core/ring/listing.h"

#include "base/arch.h"

#include <errno.h>
#include <stdlib.h>

int listing_init(struct listing *listing, uint64_t ring_bytes, uint64_t sample_type)
{
	*listing = (struct listing){ .capacity = ring_bytes / RING_MIN_RECORD_BYTES,
				     .trailer_bytes = record_trailer_size(sample_type) };
	listing->records = listing->memory = malloc(listing->capacity * sizeof(*listing->memory));
	return listing->memory ? 0 : -ENOMEM;
}

void listing_free(struct listing *listing)
{
	free(listing->memory);
	listing->records = listing->memory = NULL;
}

/* Moves the list to the start of its memory when that costs little, or it might not fit otherwise. */
static void make_room(struct listing *listing, uint64_t new_bytes)
{
	const size_t dropped = (size_t)(listing->records - listing->memory);

	if (dropped < 2 * listing->count &&
	    dropped + listing->count + new_bytes / RING_MIN_RECORD_BYTES <= listing->capacity)
		return;
	memmove(listing->memory, listing->records, listing->count * sizeof(*listing->records));
	listing->records = listing->memory;
}

/* Moves records[index] back to its place among those before it, after any of the same time. */
static void sink_into_place(struct listed_record *records, size_t index)
{
	const struct listed_record record = records[index];

	for (; index > 0 && records[index - 1].time_ns > record.time_ns; index--)
		records[index] = records[index - 1];
	records[index] = record;
}

bool listing_extend(struct listing *listing, const struct ring *ring, uint64_t head)
{
	make_room(listing, head - listing->end);

	const struct ring view = *ring; /* a copy that stores to the list cannot alias */
	const size_t trailer_bytes = listing->trailer_bytes;
	struct listed_record *records = listing->records;
	size_t count = listing->count;
	uint64_t newest_ns = count ? records[count - 1].time_ns : 0;
	uint64_t position = listing->end;

	for (; position != head && count < listing->capacity; count++) {
		struct listed_record record;

		if (!listing_read_record(&view, trailer_bytes, position, head, &record))
			break;
		prefetch_for_reading(ring_at(&view, position), record.size);
		position += record.size;
		records[count] = record;
		if (UNLIKELY(record.time_ns < newest_ns)) {
			sink_into_place(records, count);
			listing->shuffled = count + 1;
		} else {
			newest_ns = record.time_ns;
		}
	}
	listing->count = count;
	listing->end = head;
	return position == head;
}

void listing_read_backward(struct listing *listing, const struct ring *copy, uint64_t size)
{
	struct listed_record *records = listing->records = listing->memory;
	size_t count = 0;

	for (uint64_t position = 0; position < size; position += records[count++].size)
		if (!listing_read_record(copy, listing->trailer_bytes, position, size, &records[count]))
			break;
	for (size_t i = 0; i < count / 2; i++) {
		const struct listed_record newer = records[i];

		records[i] = records[count - 1 - i];
		records[count - 1 - i] = newer;
	}
	for (size_t i = 1; i < count; i++)
		sink_into_place(records, i);
	listing->count = count;
}

uint64_t listing_drop(struct listing *listing, size_t count)
{
	uint32_t held_bytes = 0;

	listing->records += count;
	listing->count -= count;
	listing->shuffled = sub_or_zero(listing->shuffled, count);
	for (size_t i = 0; i < listing->count && i <= listing->shuffled; i++)
		held_bytes = (uint32_t)max_u64(held_bytes, (uint32_t)listing->end - listing->records[i].position);
	return listing->end - held_bytes;
}
