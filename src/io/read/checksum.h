/*
 * checksum.h - reads the struct frame_checksum that fastrec puts in front of each zstd frame.
 */
#ifndef FASTREC_IO_READ_CHECKSUM_H
#define FASTREC_IO_READ_CHECKSUM_H

#include "io/format/layout.h"

#define CHECKSUM_MAX_FRAME_BYTES (64 * MIB)

struct checksum {
	uint64_t hash;
	size_t frame_start, frame_end; /* in the bytes that start with the checksum */
};

/* Returns false unless the bytes start with a well-formed one. */
bool checksum_parse(const uint8_t *bytes, size_t size, struct checksum *out);

/* `bytes` start with the checksum, and go on to the end of its frame. */
bool checksum_matches(const struct checksum *checksum, const uint8_t *bytes);

#endif
