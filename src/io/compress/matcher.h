/*
 * matcher.h - compresses records by comparing each with the last one of its event, CPU and size.
 *
 * This takes the place of zstd's search, which does not know where records start and loses its way when many CPUs'
 * records are interleaved. zstd still does the coding, and the result is an ordinary frame.
 * Threads: one at a time for each matcher.
 */
#ifndef FASTREC_IO_COMPRESS_MATCHER_H
#define FASTREC_IO_COMPRESS_MATCHER_H

#include "base/util.h"

#include <stdbool.h>
#include <zstd.h>

#define MATCHER_MAX_BYTES (1856 * KIB) /* of which a typical chunk touches a third */

enum match_key {
	MATCH_BY_EVENT = 1,
	MATCH_BY_FIELD, /* by preference, a record that also has the same first field, such as a system call's number */
};

struct matcher;

/*
 * Whether the zstd that is loaded is the very release, 1.5.4 or later, that fastrec was built with. Its interface for
 * this is experimental, and may differ in any other.
 */
bool matcher_is_usable(void);

/* NULL if it is not usable, or there is no memory. */
struct matcher *matcher_create(void);

/* As on a processor that has none. The frames are the same. */
void matcher_forgo_wide_vectors(struct matcher *matcher);

void matcher_destroy(struct matcher *matcher); /* NULL is fine. */

/*
 * Makes one frame of any bytes, though only records from the first byte on shrink. Changes the context's parameters.
 * Returns the frame's size; 0 if the records differ in too many places, or room is short.
 */
size_t matcher_compress(struct matcher *matcher, ZSTD_CCtx *context, enum match_key key, const uint8_t *bytes,
			size_t size, uint8_t *out, size_t room);

#endif
