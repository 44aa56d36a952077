#include "core/ring/ring_index.h"

#include "base/arch.h"
#include "base/container/arena.h"

#include <errno.h>

int ring_index_init(struct ring_index *index, uint64_t ring_bytes, uint64_t sample_type)
{
	*index = (struct ring_index){ .capacity = ring_bytes / RING_MIN_RECORD_BYTES,
				      .trailer_bytes = record_trailer_size(sample_type) };
	index->records = index->memory = arena_reserve(index->capacity * sizeof(*index->memory));
	return index->memory ? 0 : -ENOMEM;
}

void ring_index_free(struct ring_index *index)
{
	arena_release(index->memory, index->capacity * sizeof(*index->memory));
	index->records = index->memory = NULL;
}

void ring_index_trim(struct ring_index *index)
{
	if (!index->count)
		arena_discard(index->memory, index->capacity * sizeof(*index->memory));
}

/* Moves the list to the start of its memory when that costs little, or it might not fit otherwise. */
static void make_room(struct ring_index *index, uint64_t new_bytes)
{
	const size_t dropped = (size_t)(index->records - index->memory);

	if (dropped < 2 * index->count && dropped + index->count + new_bytes / RING_MIN_RECORD_BYTES <= index->capacity)
		return;
	memmove(index->memory, index->records, index->count * sizeof(*index->records));
	index->records = index->memory;
}

/* Moves records[index] back to its place among those before it, after any of the same time. */
static void move_into_place(struct indexed_record *records, size_t index)
{
	const struct indexed_record record = records[index];

	for (; index > 0 && records[index - 1].time_ns > record.time_ns; index--)
		records[index] = records[index - 1];
	records[index] = record;
}

bool ring_index_extend(struct ring_index *index, const struct ring *ring, uint64_t head)
{
	make_room(index, head - index->end);

	const struct ring view = *ring; /* a copy that stores to the list cannot alias */
	const size_t trailer_bytes = index->trailer_bytes;
	struct indexed_record *records = index->records;
	size_t count = index->count;
	uint64_t newest_ns = count ? records[count - 1].time_ns : 0;
	uint64_t position = index->end;

	for (; position != head && count < index->capacity; count++) {
		struct indexed_record record;

		if (!ring_index_read_record(&view, trailer_bytes, position, head, &record))
			break;
		prefetch_for_reading(ring_at(&view, position), record.size);
		position += record.size;
		records[count] = record;
		if (UNLIKELY(record.time_ns < newest_ns)) {
			move_into_place(records, count);
			index->shuffled = count + 1;
		} else {
			newest_ns = record.time_ns;
		}
	}
	index->count = count;
	index->end = head;
	return position == head;
}

void ring_index_read_backward(struct ring_index *index, const struct ring *copy, uint64_t size)
{
	struct indexed_record *records = index->records = index->memory;
	size_t count = 0;

	for (uint64_t position = 0; position < size; position += records[count++].size)
		if (!ring_index_read_record(copy, index->trailer_bytes, position, size, &records[count]))
			break;
	for (size_t i = 0; i < count / 2; i++) {
		const struct indexed_record newer = records[i];

		records[i] = records[count - 1 - i];
		records[count - 1 - i] = newer;
	}
	for (size_t i = 1; i < count; i++)
		move_into_place(records, i);
	index->count = count;
}

uint64_t ring_index_drop(struct ring_index *index, size_t count)
{
	uint32_t held_bytes = 0;

	index->records += count;
	index->count -= count;
	index->shuffled = sub_or_zero(index->shuffled, count);
	for (size_t i = 0; i < index->count && i <= index->shuffled; i++)
		held_bytes = (uint32_t)max_u64(held_bytes, (uint32_t)index->end - index->records[i].position);
	return index->end - held_bytes;
}
