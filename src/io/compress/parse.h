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

/*
 * A match is always open. The bytes from `match` on equal those `offset` before them, as far as they have been looked
 * at. `match` counts from the start of the current record, and is negative if the match began in an earlier one.
 */
struct parse {
	struct sequence *sequence; /* the open one, which lacks its match_bytes */
	uint8_t *literal;	   /* where the next goes */
	ptrdiff_t match;
	uint32_t offset;	/* 0 if one must be set before the match grows */
	struct sequence **turn; /* the last of a list of those whose offset_value is still a plain offset */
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

/* Gives the open match another offset. */
static ALWAYS_INLINE void parse_set_offset(struct parse *parse, uint32_t offset)
{
	parse->turn += *parse->turn != parse->sequence;
	*parse->turn = parse->sequence;
	parse->sequence->offset_value = parse->offset = offset;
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

	const ptrdiff_t alike_from = -__builtin_clzll((2 * (uint64_t)differing(tail, models_tail) + 1) << 31);
	if (UNLIKELY(parse->match < alike_from)) {
		/* A byte or two become literals, unless they lie before the tail, and so perhaps in another record. */
		const bool goes_on = alike_from - parse->match < BLOCK_MIN_MATCH_BYTES && parse->match >= -VECTOR_BYTES;
		const ptrdiff_t from = goes_on ? alike_from : 0;

		parse_literals(parse, tail + VECTOR_BYTES, from, from, 0);
	}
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
