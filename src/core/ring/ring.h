/*
 * ring.h - a perf_events ring as the kernel lays it out: a control page, then a power of two of data bytes.
 *
 * Nothing here needs the memory to be the kernel's, so tests and benchmarks drive the readers with plain memory.
 * Positions only grow (in a backward ring, only fall); they are masked to index.
 */
#ifndef FASTREC_CORE_RING_RING_H
#define FASTREC_CORE_RING_RING_H

#include "io/format/record.h"

#include <stdatomic.h>

#define RING_MAX_BYTES (2 * GIB)

/* Every sample starts with IDENTIFIER, IP, TID and TIME, and every trailer with TID and TIME. */
#define RING_SAMPLE_TYPE (PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME)
#define SAMPLE_ID_OFFSET 8
#define SAMPLE_IP_OFFSET 16
#define SAMPLE_PID_OFFSET 24
#define SAMPLE_TID_OFFSET 28
#define SAMPLE_TIME_OFFSET 32
#define RING_MIN_RECORD_BYTES 32

struct ring {
	struct perf_event_mmap_page *page; /* NULL if there is no ring */
	const uint8_t *data;
	uint64_t size;
	int fd;		/* polls as readable once for each so many bytes written; -1 if nothing does */
	bool has_dumps; /* that are to be unwound */
};

/*
 * How much is written for each wake-up, which takes the CPU from the workload twice: for reader and merger. Most of a
 * stack dump's place in the ring is never read, so those wait for more.
 */
static inline uint64_t ring_wakeup_bytes(const struct ring *ring)
{
	return ring->has_dumps ? ring->size / 4 : min_u64(ring->size / 4, 2 * MIB);
}

static inline uint64_t ring_head(const struct ring *ring)
{
	/* Acquire, paired with the barrier before the kernel stores the head: the records up to it are complete. */
	return atomic_load_explicit((_Atomic uint64_t *)&ring->page->data_head, memory_order_acquire);
}

static inline uint64_t ring_tail(const struct ring *ring)
{
	/* Acquire, paired with ring_set_tail(): the records before it have been published in the lane. */
	return atomic_load_explicit((_Atomic uint64_t *)&ring->page->data_tail, memory_order_acquire);
}

static inline void ring_set_tail(const struct ring *ring, uint64_t tail)
{
	/* Release, paired with the kernel's load of the tail, which then overwrites, and with ring_tail(). */
	atomic_store_explicit((_Atomic uint64_t *)&ring->page->data_tail, tail, memory_order_release);
}

/* Whether all that was written before this call has been taken out. Any thread may ask. */
static inline bool ring_is_empty(const struct ring *ring)
{
	const uint64_t head = ring_head(ring);

	return ring_tail(ring) >= head;
}

/* Eight bytes at a position that is a multiple of 8 never wrap. */
static inline const void *ring_at(const struct ring *ring, uint64_t position)
{
	return ring->data + (position & (ring->size - 1));
}

static inline void ring_copy(const struct ring *ring, void *to, uint64_t position, size_t size)
{
	const size_t before_wrap = ring->size - (position & (ring->size - 1));

	if (LIKELY(size <= before_wrap)) {
		memcpy(to, ring_at(ring, position), size);
		return;
	}
	memcpy(to, ring_at(ring, position), before_wrap);
	memcpy((uint8_t *)to + before_wrap, ring->data, size - before_wrap);
}

#endif
