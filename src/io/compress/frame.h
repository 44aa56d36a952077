/*
 * frame.h - lays a zstd frame out as COMPRESSED records that every reader of perf.data accepts, with a checksum.
 */
#ifndef FASTREC_IO_COMPRESS_FRAME_H
#define FASTREC_IO_COMPRESS_FRAME_H

#include "base/util.h"

#define FRAME_SAFE_BYTES (60 * KIB) /* a block no longer than this ends within any full record */

/* How far into the output to put a frame of at most so many bytes, so that it can be laid out in place. */
size_t frame_gap(size_t most_bytes);

/* Returns the size of the records, a multiple of 8; or 0 if size is 0, or a block is longer than FRAME_SAFE_BYTES. */
size_t frame_to_records(uint8_t *frame, size_t size, uint8_t *out);

#endif
