#include "profile/export/gzip.h"

#define COMMENT "fastread export"
#define COMMENT_OFFSET 10
#define LEVEL 3 /* the highest of zlib's fast ones */
#define GZIP_WINDOW_BITS (MAX_WBITS + 16)
#define MEMORY_LEVEL 8
#define OS_UNIX 3

_Static_assert(COMMENT_OFFSET + sizeof(COMMENT) == GZIP_HEADER_BYTES, "the comment ends the header");

void gzip_free(struct gzip *gzip)
{
	if (gzip->is_open)
		deflateEnd(&gzip->stream);
	*gzip = (struct gzip){ 0 };
}

static bool begin(struct gzip *gzip)
{
	gzip->header = (gz_header){ .os = OS_UNIX, .comment = (Bytef *)COMMENT };
	gzip->is_open = deflateInit2(&gzip->stream, LEVEL, Z_DEFLATED, GZIP_WINDOW_BITS, MEMORY_LEVEL,
				     Z_DEFAULT_STRATEGY) == Z_OK;
	return gzip->is_open && deflateSetHeader(&gzip->stream, &gzip->header) == Z_OK;
}

void gzip_add(struct gzip *gzip, struct buf *plain, bool is_last, struct buf *out)
{
	uint8_t part[16 * KIB];

	if (plain->failed || plain->size > UINT32_MAX || (!gzip->is_open && !begin(gzip))) {
		out->failed = true;
		return;
	}
	gzip->stream.next_in = plain->data;
	gzip->stream.avail_in = (uInt)plain->size;
	do {
		gzip->stream.next_out = part;
		gzip->stream.avail_out = sizeof(part);
		deflate(&gzip->stream, is_last ? Z_FINISH : Z_NO_FLUSH);
		buf_append(out, part, sizeof(part) - gzip->stream.avail_out);
	} while (!gzip->stream.avail_out);
	buf_truncate(plain, 0);
	if (is_last)
		gzip_free(gzip);
}

bool gzip_is_ours(const uint8_t start[static GZIP_HEADER_BYTES])
{
	return start[0] == 0x1f && start[1] == 0x8b && memcmp(start + COMMENT_OFFSET, COMMENT, sizeof(COMMENT)) == 0;
}
