/*
 * buf.h - a growable run of bytes. Zeroed memory is an empty buffer.
 *
 * A failed allocation sticks: later appends do nothing, so a caller builds a whole thing and checks `failed` once.
 * The bytes are always followed by a NUL that `size` does not count, so text can be used as a string.
 */
#ifndef FASTREC_BASE_CONTAINER_BUF_H
#define FASTREC_BASE_CONTAINER_BUF_H

#include "base/util.h"

#include <stdbool.h>

struct buf {
	uint8_t *data; /* NULL until something is appended; aligned for any type */
	size_t size;
	size_t capacity;
	bool failed;
};

/* Frees the bytes and leaves an empty buffer. */
void buf_free(struct buf *buf);

/* For a struct buf that is itself from malloc(): frees both. */
void buf_destroy(void *buf);

/* Shortens the buffer to size bytes and keeps its memory. */
void buf_truncate(struct buf *buf, size_t size);

/* Appends size zero bytes and returns them, or NULL on failure. */
void *buf_extend(struct buf *buf, size_t size);

void buf_append(struct buf *buf, const void *bytes, size_t size);
void buf_append_u32(struct buf *buf, uint32_t value);
void buf_append_u64(struct buf *buf, uint64_t value);
void buf_printf(struct buf *buf, const char *format, ...) PRINTF_LIKE(2, 3);

/* Appends zeros until the size is a multiple of unit, a power of two. */
void buf_pad(struct buf *buf, size_t unit);

/* The contents as a string; "" if there are none. */
const char *buf_text(const struct buf *buf);

#endif
