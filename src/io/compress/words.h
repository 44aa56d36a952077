/*
 * words.h - private to the matcher: searches a frame's earlier records for runs of 8-byte words, such as call chains.
 */
#ifndef FASTREC_IO_COMPRESS_WORDS_H
#define FASTREC_IO_COMPRESS_WORDS_H

#include "io/compress/parse.h"

/* Bytes of an earlier record. */
struct place {
	const uint8_t *bytes;
	uint32_t start;		/* by a count of bytes that goes on from frame to frame */
	uint16_t before, after; /* how much of the record lies in front of it, and from it on */
};

/* Where each key was last seen. */
struct word_tables {
	uint32_t frame_start; /* places before this are gone; it is never 0 */
	struct place by_words[1 << PARSE_TABLE_BITS], by_word[1 << PARSE_TABLE_BITS],
		by_region[1 << (PARSE_TABLE_BITS - 2)];
};

/* A hash of the next few of so many bytes' words. */
static ALWAYS_INLINE uint64_t words_key(const uint8_t *bytes, size_t size)
{
	uint64_t key = 0;

#pragma GCC unroll 8
	for (size_t at = 0; at < 8 * WORD_BYTES; at += WORD_BYTES)
		key = 5 * key + word_at(bytes, min_u64(at, size - WORD_BYTES));
	return key;
}

/* `record` is a place at a record's start. The first notes one word of it; the second parses it from `done` on. */
void words_note(struct word_tables *tables, struct place record, size_t offset);
void words_parse(struct word_tables *tables, struct parse *parse, struct place record, size_t done);

#endif
