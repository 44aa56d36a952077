/*
 * matcher.h - makes a zstd frame straight from records, wherever they lie.
 *
 * A record is compared, byte for byte, with a model: an earlier record of its event, CPU and size. Call chains, and
 * records that have no model, are searched for word by word. zstd's own search does not know where records start, takes
 * three times as long, and loses its way when many CPUs' records are interleaved.
 * Threads: one at a time for each matcher.
 */
#ifndef FASTREC_IO_COMPRESS_MATCHER_H
#define FASTREC_IO_COMPRESS_MATCHER_H

#include "io/format/record_list.h"

#define MATCHER_MEMORY_BYTES (896 * KIB) /* of which a typical frame touches a quarter */

#define MATCHER_MAX_BYTES (2 * MIB)

struct matcher;

/* NULL if there is no memory. `wide` needs arch_has_wide_vectors(), and changes only the speed. */
struct matcher *matcher_create(bool wide);
void matcher_destroy(struct matcher *matcher); /* NULL is fine. */

/*
 * Takes one record or more, of MATCHER_MAX_BYTES together at most, and reads no byte outside them. Returns the frame's
 * size, or 0 if room might be short. All the room may be written to.
 */
size_t matcher_compress(struct matcher *matcher, struct record_list input, uint8_t *out, size_t room);

#endif
