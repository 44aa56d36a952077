/*
 * block.h - writes sequences as one compressed block of zstd (RFC 8878), with raw literals and FSE tables of its own.
 *
 * Threads: one at a time for each coder.
 */
#ifndef FASTREC_IO_COMPRESS_BLOCK_H
#define FASTREC_IO_COMPRESS_BLOCK_H

#include "base/util.h"

#include <stdbool.h>

#define BLOCK_MAX_INPUT_BYTES (128 * KIB)
#define BLOCK_MAX_OFFSET (2 * MIB)
#define BLOCK_MIN_MATCH_BYTES 3
#define BLOCK_MAX_SEQUENCES 0x7eff
#define BLOCK_CODED_LENGTHS 1024

/* Take so many literals, then copy so many bytes from `offset` bytes back. block_write() overwrites it with `coded`. */
union sequence {
	struct {
		uint32_t literal_bytes, match_bytes, offset;
	};
	struct {
		uint64_t extra;
		uint8_t extra_bits, codes[3];
	} __attribute__((packed, aligned(4))) coded;
};

struct block {
	const uint8_t *literals; /* those of all the sequences, and then the block's last bytes */
	size_t literal_bytes;
	union sequence *sequences;
	size_t sequence_count;
	bool is_last;
};

struct block_coder {
	uint32_t recent_offsets[3];
	uint8_t length_codes[2][BLOCK_CODED_LENGTHS];
};

void block_coder_init(struct block_coder *coder);

/* Writes a frame's header. Returns its size, or 0 if room is short. */
size_t block_begin_frame(struct block_coder *coder, size_t content_bytes, uint8_t *out, size_t room);

/* Returns the block's size, or 0 if room might be short. All the room may be written to. */
size_t block_write(struct block_coder *coder, const struct block *block, uint8_t *out, size_t room);

#endif
