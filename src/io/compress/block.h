/*
 * block.h - writes sequences as the compressed blocks of a zstd frame (RFC 8878), with raw literals.
 *
 * The FSE tables are made to fit a frame's first sequences, but can code any, so its later blocks repeat them.
 * Threads: one at a time for each coder.
 */
#ifndef FASTREC_IO_COMPRESS_BLOCK_H
#define FASTREC_IO_COMPRESS_BLOCK_H

#include "base/util.h"

#include <stdbool.h>

#define BLOCK_MAX_OFFSET (2 * MIB)
#define BLOCK_MIN_MATCH_BYTES 3
#define BLOCK_MAX_SEQUENCES 0x7eff

/* Take so many literals, then copy so many bytes from further back. */
struct sequence {
	uint32_t literal_bytes;
	uint32_t offset_value; /* the distance plus 3, or 1 to 3 for a recent one: see block_name_offsets() */
	uint32_t match_bytes;
};

struct block {
	const uint8_t *literals; /* those of all the sequences, and then the block's last bytes */
	size_t literal_bytes;
	const struct sequence *sequences;
	size_t sequence_count;
	bool is_last;
	bool wide; /* it may use what arch_has_wide_vectors() promises; the bytes are the same */
};

struct block_coder;

struct block_coder *block_coder_create(void); /* NULL if there is no memory. Release it with free(). */

/* Writes a frame's header. Returns its size, or 0 if room is short. */
size_t block_begin_frame(struct block_coder *coder, size_t content_bytes, uint8_t *out, size_t room);

/*
 * Turns plain distances into offset values, for those of a block's sequences that may change the distance, in order.
 * Each of the others must have literals and the value 1, which then means the last distance.
 */
void block_name_offsets(struct block_coder *coder, struct sequence *const *sequences, size_t count);

/* Returns the block's size, or 0 if room might be short. All the room may be written to. */
size_t block_write(struct block_coder *coder, const struct block *block, uint8_t *out, size_t room);

#endif
