/*
 * parse.h - private to the matcher: turns the differences between a record and earlier bytes into sequences.
 */
#ifndef FASTREC_IO_COMPRESS_PARSE_H
#define FASTREC_IO_COMPRESS_PARSE_H

#include "io/compress/block.h"
#include "io/format/record_list.h"

#define PARSE_TABLE_BITS 12
#define VECTOR_BYTES 32
#define WORD_BYTES 8

/* The offsets that a reader remembers, and one that it will once `sequence` is complete. */
struct recent_offsets {
	uint32_t first, second, third;
	uint32_t pending, pending_value; /* the value is 1 if it will change nothing */
	const struct sequence *sequence;
};

#define RECENT_OFFSETS_AT_START ((struct recent_offsets){ 1, 4, 8, 0, 1, NULL })

/*
 * A match is always open. The bytes from `match` on equal those `offset` before them, as far as they have been looked
 * at. `match` counts from the start of the current record, and is negative if the match began in an earlier one.
 */
struct parse {
	struct sequence *sequence; /* the open one, which lacks its match_bytes */
	uint8_t *literal;	   /* where the next goes */
	ptrdiff_t match;
	uint32_t offset; /* 0 if one must be set before the match grows */
	struct recent_offsets *recent;
};

/* All that takes one of these is inlined into a function for each way to compare. */
typedef uint32_t (*differ_function)(const uint8_t *a, const uint8_t *b);

static ALWAYS_INLINE uint64_t word_at(const void *record, size_t offset)
{
	return le64toh(load_u64((const uint8_t *)record + offset));
}

static ALWAYS_INLINE size_t slot_of(uint64_t key, uint32_t bits)
{
	return key * GOLDEN_RATIO >> (64 - bits);
}

/* Ends the match at `from`, stores the bytes from there, and opens a match at `to`. None may be read from `end` on. */
static ALWAYS_INLINE void parse_literals(struct parse *parse, const uint8_t *record, ptrdiff_t from, ptrdiff_t to,
					 ptrdiff_t end)
{
	if (LIKELY(from - parse->match >= BLOCK_MIN_MATCH_BYTES)) {
		parse->sequence->match_bytes = (uint32_t)(from - parse->match);
		parse->sequence++;
		parse->sequence->literal_bytes = (uint32_t)(to - from);
		parse->sequence->offset_value = 1;
	} else {
		from = parse->match;
		parse->sequence->literal_bytes += (uint32_t)(to - from);
	}
	if (LIKELY(to - from <= WORD_BYTES && from <= end - WORD_BYTES))
		memcpy(parse->literal, record + from, WORD_BYTES);
	else
		for (ptrdiff_t at = from; at < to; at++)
			((volatile uint8_t *)parse->literal)[at - from] = record[at]; /* a call would cost registers */
	parse->literal += to - from;
	parse->match = to;
}

/* Between two records. */
static ALWAYS_INLINE void parse_end_match(struct parse *parse, const uint8_t *end_of_last)
{
	parse_literals(parse, end_of_last, 0, 0, 0);
	parse->offset = 0;
}

/* Without a branch, as it is a matter of chance which CPU's record comes next. */
static ALWAYS_INLINE uint32_t choose(bool condition, uint32_t then, uint32_t otherwise)
{
	return otherwise ^ ((otherwise ^ then) & -(uint32_t)condition);
}

static ALWAYS_INLINE void parse_settle_offset(struct parse *parse)
{
	struct recent_offsets *recent = parse->recent;

	if (recent->sequence != parse->sequence && recent->pending_value != 1) {
		recent->third = choose(recent->pending_value == 2, recent->third, recent->second);
		recent->second = recent->first;
		recent->first = recent->pending;
	}
	recent->pending_value = 1;
}

/* Gives the open match another offset. It must grow to BLOCK_MIN_MATCH_BYTES at that. */
static ALWAYS_INLINE void parse_set_offset(struct parse *parse, uint32_t offset)
{
	struct recent_offsets *recent = parse->recent;
	const bool has_literals = parse->sequence->literal_bytes;

	parse_settle_offset(parse);

	uint32_t value = choose(offset == recent->second, 2, choose(offset == recent->third, 3, offset + 3));
	value = choose(has_literals & (offset == recent->first), 1, value);
	recent->sequence = parse->sequence;
	recent->pending = parse->offset = offset;
	recent->pending_value = value;
	parse->sequence->offset_value = value - (!has_literals & (value <= 3));
}

/*
 * Between two records: takes a new offset. Records tend to end alike, so the open match can often go on at that, which
 * saves a sequence. The tails are the VECTOR_BYTES in front of the record and of its model.
 */
static ALWAYS_INLINE void parse_turn(struct parse *parse, differ_function differing, const uint8_t *tail,
				     const uint8_t *models_tail, uint32_t offset)
{
	if (offset == parse->offset)
		return;
	if (UNLIKELY(__builtin_clzll((2 * (uint64_t)differing(tail, models_tail) + 1) << 31) + parse->match < 0))
		parse_end_match(parse, tail + VECTOR_BYTES);
	parse_set_offset(parse, offset);
}

/* Bit N stands for the byte at + N. */
static ALWAYS_INLINE void parse_differences(struct parse *parse, const uint8_t *record, ptrdiff_t at, uint64_t differ,
					    ptrdiff_t size)
{
	while (differ) {
		/* The carry clears the lowest run of ones, and sets the bit after it. */
		const uint64_t carried = differ + (differ & -differ);
		const ptrdiff_t from = at + __builtin_ctzll(differ);

		parse_literals(parse, record, from, from + __builtin_popcountll(differ & ~carried), size);
		differ &= carried;
	}
}

/* Parses the first `size` bytes of a record, VECTOR_BYTES at least, against a model. */
static ALWAYS_INLINE void parse_against(struct parse *parse, differ_function differing, const uint8_t *record,
					const uint8_t *model, ptrdiff_t size)
{
	const ptrdiff_t last = size - VECTOR_BYTES;
	ptrdiff_t at = 0;

	for (; at + VECTOR_BYTES < last; at += 2 * VECTOR_BYTES)
		parse_differences(parse, record, at,
				  differing(record + at, model + at) |
					  (uint64_t)differing(record + at + VECTOR_BYTES, model + at + VECTOR_BYTES)
						  << VECTOR_BYTES,
				  size);

	/* The last vector lies at the end, and so may overlap what has been looked at. */
	const uint64_t differ = differing(record + last, model + last);
	parse_differences(
		parse, record, at,
		at < last ? differing(record + at, model + at) | differ << (last - at) : differ >> (at - last), size);
}

#endif
