/*
 * lane.h - carries one CPU's records, oldest first, from its reader to the merger, with a promise about time.
 *
 * The promise is the watermark: every record older than it has been published. A lane is a chain of fixed segments.
 * The segment freed last is the next one filled, so a lane touches only as much memory as its longest backlog.
 *
 * Threads: one producer and one consumer, which may overlap.
 * Memory:  all reserved by lane_create(). No later call allocates, locks or sleeps.
 */
#ifndef FASTREC_SORT_LANE_H
#define FASTREC_SORT_LANE_H

#include "base/arch.h"

#include <stdatomic.h>
#include <stdbool.h>

#define LANE_RECORD_MAX_BYTES (64 * KIB)
#define LANE_SEGMENT_BYTES (132 * KIB) /* not a power of two, so that lanes do not share cache sets */
#define LANE_MIN_BYTES (4 * LANE_SEGMENT_BYTES)

/* A record in a lane. Its bytes follow, and then the next entry. */
struct lane_entry {
	uint64_t time_ns;
	uint32_t size; /* a multiple of 8 */
	uint32_t tag;  /* the producer's, passed on unread */
};

struct lane_segment;

/* The fields are here only so that the calls made for each record can be inlined. */
struct lane {
	/* Fixed. */
	uint8_t *memory;
	uint32_t segment_count;
	uint32_t reserve_count;
	struct lane_segment *segments;
	uint32_t *returned; /* a queue of segment numbers, from the consumer back to the producer */

	/* The producer's own. */
	_Alignas(CACHE_LINE) uint8_t *write_at;
	uint8_t *write_end;
	uint32_t write_segment;
	uint32_t *spare; /* a stack of free segment numbers */
	uint32_t spare_count;
	uint64_t collected; /* how much of `returned` it has moved to `spare` */
	uint64_t opened;    /* segments begun, less one */

	/* The producer writes, the consumer reads. */
	_Alignas(CACHE_LINE) _Atomic uint64_t published; /* opened * LANE_SEGMENT_BYTES + the offset in that segment */
	_Atomic uint64_t watermark_ns;

	/* The consumer's own. */
	_Alignas(CACHE_LINE) const uint8_t *read_at;
	const uint8_t *read_end;
	uint32_t read_segment;
	uint64_t finished; /* segments read to their end */

	/* The consumer writes, the producer reads. */
	_Atomic uint64_t released; /* segments put in `returned` */
};

/* Returns 0 or -ENOMEM. The lane holds size_bytes at most, rounded down to segments but at least LANE_MIN_BYTES. */
int lane_create(struct lane **out, size_t size_bytes);
void lane_destroy(struct lane *lane); /* Both threads have stopped. NULL is fine. */

static inline const void *lane_entry_data(const struct lane_entry *entry)
{
	return entry + 1;
}

/* Producer. */

/* For lane_append() only. */
bool lane_open_segment(struct lane *lane, bool use_reserve);

/*
 * Adds a record and returns its size bytes for the caller to fill before publishing; NULL if the lane is full.
 * An eighth of the lane is a reserve that only calls with use_reserve begin to fill.
 */
static inline void *lane_append(struct lane *lane, uint64_t time_ns, uint32_t size, uint32_t tag, bool use_reserve)
{
	if (UNLIKELY((size_t)(lane->write_end - lane->write_at) < sizeof(struct lane_entry) + size) &&
	    !lane_open_segment(lane, use_reserve))
		return NULL;

	struct lane_entry *entry = (void *)lane->write_at;
	prefetch_for_writing(lane->write_at);
	*entry = (struct lane_entry){ .time_ns = time_ns, .size = size, .tag = tag };
	lane->write_at += sizeof(*entry) + size;
	return entry + 1;
}

/* Before a batch: if no segment is waiting, moves to the start of a used one, so that a quiet lane keeps to a few
 * pages. */
void lane_rewind(struct lane *lane);

/* Whether no more than the reserve is free. */
bool lane_is_down_to_reserve(struct lane *lane);

/* Shows the consumer all that was appended, and promises that no later record is older than watermark_ns. */
void lane_publish(struct lane *lane, uint64_t watermark_ns);

/* Consumer. */

/* The highest watermark published. Load it before peeking: in the other order, a record could be overtaken. */
uint64_t lane_watermark(struct lane *lane);

/* For lane_peek() only. */
bool lane_refill(struct lane *lane);

/* The oldest entry, or NULL if there is none yet. */
static inline const struct lane_entry *lane_peek(struct lane *lane)
{
	if (UNLIKELY(lane->read_at == lane->read_end) && !lane_refill(lane))
		return NULL;
	return (const void *)lane->read_at;
}

/* The entry after one that is not yet popped, if it is published and in the same segment; else NULL. */
static inline const struct lane_entry *lane_neighbour(const struct lane *lane, const struct lane_entry *entry)
{
	const uint8_t *next = (const uint8_t *)(entry + 1) + entry->size;

	return next == lane->read_end ? NULL : (const void *)next;
}

/* Steps past the entry that lane_peek() returned. It stays readable until lane_release(). */
static inline void lane_pop(struct lane *lane, const struct lane_entry *entry)
{
	lane->read_at = (const uint8_t *)(entry + 1) + entry->size;
}

/* Gives the memory of popped entries back to the producer. */
void lane_release(struct lane *lane);

/* The bytes of the full segments that wait to be popped. While they are below the capacity, the producer has room. */
size_t lane_backlog(struct lane *lane);

size_t lane_capacity(const struct lane *lane);

#endif
