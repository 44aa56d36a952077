/*
 * packer.h - turns a batch of records into COMPRESSED records, by the matcher or by libzstd.
 *
 * The frames depend on no other batch, so batches can be packed in parallel and a file can be cut between any two.
 * Threads: one at a time for each packer.
 */
#ifndef FASTREC_IO_COMPRESS_PACKER_H
#define FASTREC_IO_COMPRESS_PACKER_H

#include "io/compress/matcher.h"

struct packer;

/* For batches of up to so many bytes. Returns 0 or -ENOMEM. */
int packer_create(struct packer **out, size_t batch_bytes);
void packer_destroy(struct packer *packer); /* NULL is fine. */

/*
 * `out` has room for batch.bytes. Returns the packed size, a multiple of 8; or 0 if packing would save nothing or zstd
 * has no memory, and the caller should write the records as they are.
 */
size_t packer_pack(struct packer *packer, struct record_list batch, int32_t level, uint8_t *out);

#endif
