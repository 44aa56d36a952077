/*
 * lane.h - carries one CPU's records, oldest first, from its reader to the merger, with a promise about time.
 *
 * The promise is the watermark: every record older than it has been published. A lane is a chain of fixed segments.
 * The segment freed last is the next one filled, so a lane touches only as much memory as its longest backlog.
 *
 * In a segment, the records' bytes lie end to end from the start, and their entries from the end backwards. So many
 * records can be filled with one copy, and ordering them reads the entries alone.
 *
 * Threads: one producer and one consumer, which may overlap.
 * Memory:  all reserved by lane_create(). Later calls wait for nothing but its pages.
 */
#ifndef FASTREC_SORT_LANE_H
#define FASTREC_SORT_LANE_H

#include "base/util.h"

#include <stdatomic.h>
#include <stdbool.h>

#define LANE_RECORD_MAX_BYTES (64 * KIB)
#define LANE_SEGMENT_BYTES (132 * KIB) /* not a power of two, so that lanes do not share cache sets */
#define LANE_MIN_BYTES (4 * LANE_SEGMENT_BYTES)

/* A record in a lane. */
struct lane_entry {
	uint64_t time_ns;
	uint32_t tag;	    /* the producer's, passed on unread */
	uint16_t words;	    /* the record's size, in units of 8 bytes */
	uint16_t gap_words; /* from the record's start to this entry */
};

/* The free middle of a segment. */
struct lane_room {
	uint8_t *bytes;		  /* where the next record goes */
	struct lane_entry *entry; /* the last one made */
};

/* How far the consumer has got. It may go back to an earlier copy, if it has released nothing since. */
struct lane_cursor {
	const struct lane_entry *popped; /* the next entry lies before this one */
	const struct lane_entry *newest; /* of the segment, as far as is known */
	uint32_t segment;
	uint64_t finished; /* segments read to their end */
};

struct lane_segment;

/* The fields are here only so that the calls made for each record can be inlined. */
struct lane {
	/* Fixed. */
	uint8_t *memory;
	uint32_t segment_count, reserve_count;
	struct lane_segment *segments;
	uint32_t *returned; /* a queue of segment numbers, from the consumer back to the producer */

	/* The producer's own. */
	_Alignas(CACHE_LINE) struct lane_room room;
	uint32_t write_segment;
	uint32_t *spare; /* a stack of free segment numbers */
	uint32_t spare_count;
	uint32_t least_spare; /* the lowest spare_count since lane_trim() */
	uint64_t collected;   /* how much of `returned` it has moved to `spare` */
	uint64_t opened;      /* segments begun, less one */

	/* The producer writes, the consumer reads. */
	_Alignas(CACHE_LINE) _Atomic uint64_t published; /* opened * LANE_SEGMENT_BYTES + the entries in that segment */
	_Atomic uint64_t watermark_ns;

	/* The consumer's own. */
	_Alignas(CACHE_LINE) struct lane_cursor read;

	/* The consumer writes, the producer reads. */
	_Atomic uint64_t released; /* segments put in `returned` */
};

/* Returns 0 or -ENOMEM. The lane holds size_bytes at most, rounded down to segments but at least LANE_MIN_BYTES. */
int lane_create(struct lane **out, size_t size_bytes);

void lane_destroy(struct lane *lane); /* Both threads have stopped. NULL is fine. */

static inline const void *lane_entry_data(const struct lane_entry *entry)
{
	return (const uint64_t *)(const void *)entry - entry->gap_words;
}

static inline size_t lane_entry_size(const struct lane_entry *entry)
{
	return (size_t)entry->words * 8;
}

/* Producer. */

/*
 * Adds a record whose bytes start where room->bytes was; false if the segment is full. It is for a loop that works on
 * a copy of lane->room, and stores that back before any other call.
 */
static inline bool lane_room_take(struct lane_room *room, uint64_t time_ns, uint32_t size, uint32_t tag)
{
	const size_t free_bytes = (size_t)((uint8_t *)room->entry - room->bytes);

	if (UNLIKELY(free_bytes < size + sizeof(struct lane_entry)))
		return false;
	*--room->entry = (struct lane_entry){ .time_ns = time_ns,
					      .tag = tag,
					      .words = (uint16_t)(size / 8),
					      .gap_words = (uint16_t)((free_bytes - sizeof(struct lane_entry)) / 8) };
	room->bytes += size;
	return true;
}

/* Leaves a full segment for an empty one, unless the lane is full. */
bool lane_open_segment(struct lane *lane, bool use_reserve);

/*
 * Adds a record and returns its size bytes, a multiple of 8, for the caller to fill before publishing; NULL if the
 * lane is full. An eighth of the lane is a reserve that only calls with use_reserve begin to fill.
 */
static inline void *lane_append(struct lane *lane, uint64_t time_ns, uint32_t size, uint32_t tag, bool use_reserve)
{
	while (UNLIKELY(!lane_room_take(&lane->room, time_ns, size, tag)))
		if (!lane_open_segment(lane, use_reserve))
			return NULL;
	return lane->room.bytes - size;
}

/* Cuts the record that has just been appended to `size` bytes, and adds bits to its tag. */
static inline void lane_amend(struct lane *lane, uint32_t size, uint32_t tag_bits)
{
	lane->room.bytes -= lane_entry_size(lane->room.entry) - size;
	lane->room.entry->words = (uint16_t)(size / 8);
	lane->room.entry->tag |= tag_bits;
}

/* A point that the producer can go back to, until it publishes. */
struct lane_mark {
	struct lane_room room;
	uint32_t segment;
};

struct lane_mark lane_mark(const struct lane *lane);

/* Takes back all that was appended since the mark. */
void lane_retract(struct lane *lane, struct lane_mark mark);

/* Before a batch: if no segment is waiting, moves to the start of a used one, so that a quiet lane keeps to a few
 * pages. */
void lane_rewind(struct lane *lane);

/* The bytes of all the segments that have ever been filled. */
static inline uint64_t lane_filled(const struct lane *lane)
{
	return lane->opened * LANE_SEGMENT_BYTES;
}

/* Whether no more than the reserve is free. */
bool lane_is_down_to_reserve(struct lane *lane);

/* Gives the system the pages of the segments unused since the last call. Returns whether a later call may find more. */
bool lane_trim(struct lane *lane);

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
	if (UNLIKELY(lane->read.popped == lane->read.newest) && !lane_refill(lane))
		return NULL;
	return lane->read.popped - 1;
}

/* How many entries lie side by side, from the one that lane_peek() returned to lower addresses. */
static inline size_t lane_adjacent(const struct lane *lane)
{
	return (size_t)(lane->read.popped - lane->read.newest);
}

/* Steps past the entry that lane_peek() returned, or an adjacent one. It stays readable until lane_release(). */
static inline void lane_pop(struct lane *lane, const struct lane_entry *entry)
{
	lane->read.popped = entry;
}

/* Gives the memory of popped entries back to the producer. */
void lane_release(struct lane *lane);

/* The same in two steps: the first says how far the lane is popped, and the second gives back up to such a point. */
static inline uint64_t lane_popped(const struct lane *lane)
{
	return lane->read.finished;
}

void lane_release_up_to(struct lane *lane, uint64_t popped);

/* The bytes of the full segments that wait to be popped. */
size_t lane_backlog(struct lane *lane);

/* The bytes of the full segments that wait to be released. While they are below the capacity, the producer has room. */
size_t lane_held(struct lane *lane);

size_t lane_capacity(const struct lane *lane);

#endif
