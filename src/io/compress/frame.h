/*
 * frame.h - turns a chunk of records into COMPRESSED records that every reader of perf.data accepts.
 *
 * A chunk becomes zstd frames that depend on no other chunk, so chunks can be packed in parallel and a file can be
 * cut between any two. Each has a struct frame_checksum in front.
 * Threads: one at a time for each packer.
 */
#ifndef FASTREC_IO_COMPRESS_FRAME_H
#define FASTREC_IO_COMPRESS_FRAME_H

#include "io/compress/codec.h"

struct frame_packer;

/* Returns 0 or -ENOMEM. */
int frame_packer_create(struct frame_packer **out);
void frame_packer_destroy(struct frame_packer *packer); /* NULL is fine. */

/*
 * Packs a chunk into out, which has room for as many bytes. Returns the packed size, a multiple of 8; or 0 if packing
 * would save nothing or zstd has no memory, and the caller should write the chunk as it is.
 */
size_t frame_pack(struct frame_packer *packer, struct codec_input chunk, uint8_t *out);

#endif
