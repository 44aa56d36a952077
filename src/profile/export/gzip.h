/*
 * gzip.h - compresses a stream as gzip, with a comment in the header that tells it from other programs' files.
 */
#ifndef FASTREC_PROFILE_EXPORT_GZIP_H
#define FASTREC_PROFILE_EXPORT_GZIP_H

#include "base/container/buf.h"

#include <zlib.h>

#define GZIP_HEADER_BYTES 26

/* Zeroed memory is at the start of a stream. It must not move after that. */
struct gzip {
	z_stream stream;
	gz_header header;
	bool is_open;
};

void gzip_free(struct gzip *gzip);

/* Empties `plain`, and appends what is ready. After the last part, another stream may start. Failure sticks in `out`.
 */
void gzip_add(struct gzip *gzip, struct buf *plain, bool is_last, struct buf *out);

/* Whether a file that starts so was written by gzip_add(). */
bool gzip_is_ours(const uint8_t start[static GZIP_HEADER_BYTES]);

#endif
