/*
 * ring_index.h - the records that wait in one ring, listed in time order.
 *
 * A ring is only almost sorted: an interrupt can write between another record's stamping and its writing, and a LOST
 * record is stamped after the record that follows it. Sorting this list, not the bytes, repairs both.
 * Threads: one.
 */
#ifndef FASTREC_CORE_RING_RING_INDEX_H
#define FASTREC_CORE_RING_RING_INDEX_H

#include "core/ring/ring.h"

struct indexed_record {
	uint64_t time_ns;
	uint32_t position; /* its low bits, which are enough to index any ring */
	uint16_t size;
	uint16_t type;
};

struct ring_index {
	struct indexed_record *memory; /* room for a ring full of the smallest, touched only when needed */
	struct indexed_record *records;
	size_t capacity, count;
	size_t shuffled; /* records[shuffled] and all after it lie in the ring in this order, behind all before it */
	size_t trailer_bytes;
	uint64_t end; /* the position up to which the ring is listed */
};

/* Returns false unless a whole record lies between position and end. */
static inline bool ring_index_read_record(const struct ring *ring, size_t trailer_bytes, uint64_t position,
					  uint64_t end, struct indexed_record *out)
{
	const struct perf_event_header *header = ring_at(ring, position);
	const size_t size = header->size;
	const size_t time_offset = header->type == PERF_RECORD_SAMPLE ? SAMPLE_TIME_OFFSET : size - trailer_bytes + 8;

	if (UNLIKELY(size < RING_MIN_RECORD_BYTES || size % 8 || size > end - position || time_offset >= size))
		return false;
	*out = (struct indexed_record){ .time_ns = load_u64(ring_at(ring, position + time_offset)),
					.position = (uint32_t)position,
					.size = (uint16_t)size,
					.type = (uint16_t)header->type };
	return true;
}

/* Returns 0 or -ENOMEM. */
int ring_index_init(struct ring_index *index, uint64_t ring_bytes, uint64_t sample_type);
void ring_index_free(struct ring_index *index);

/* Gives the system the list's pages, if it is empty. */
void ring_index_trim(struct ring_index *index);

/* Adds the records up to head. Returns false if it had to skip some bytes that were not records. */
bool ring_index_extend(struct ring_index *index, const struct ring *ring, uint64_t head);

/* Lists afresh the whole records in the first size bytes of a copy of a backward ring, where the newest is first. */
void ring_index_read_backward(struct ring_index *index, const struct ring *copy, uint64_t size);

/* Forgets the oldest records. Returns the position before which the ring holds none of the others. */
uint64_t ring_index_drop(struct ring_index *index, size_t count);

#endif
