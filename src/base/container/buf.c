#include "base/container/buf.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

void buf_free(struct buf *buf)
{
	free(buf->data);
	*buf = (struct buf){ 0 };
}

void buf_destroy(void *buf)
{
	buf_free(buf);
	free(buf);
}

void buf_truncate(struct buf *buf, size_t size)
{
	if (size >= buf->size)
		return;
	buf->size = size;
	buf->data[size] = 0;
}

/* Lengthens the buffer and returns the new bytes, which are not initialised. */
static uint8_t *grow(struct buf *buf, size_t size)
{
	if (size > SIZE_MAX / 4 - buf->size)
		buf->failed = true;
	if (buf->failed)
		return NULL;
	if (buf->size + size >= buf->capacity) {
		const size_t capacity = max_u64(ceil_pow2(buf->size + size + 1), 64);
		uint8_t *data = realloc(buf->data, capacity);

		if (!data) {
			buf->failed = true;
			return NULL;
		}
		buf->data = data;
		buf->capacity = capacity;
	}
	buf->size += size;
	buf->data[buf->size] = 0;
	return buf->data + buf->size - size;
}

void *buf_extend(struct buf *buf, size_t size)
{
	uint8_t *bytes = grow(buf, size);

	if (bytes)
		memset(bytes, 0, size);
	return bytes;
}

void buf_append(struct buf *buf, const void *bytes, size_t size)
{
	uint8_t *to = grow(buf, size);

	if (to && size)
		memcpy(to, bytes, size);
}

void buf_append_u32(struct buf *buf, uint32_t value)
{
	buf_append(buf, &value, sizeof(value));
}

void buf_append_u64(struct buf *buf, uint64_t value)
{
	buf_append(buf, &value, sizeof(value));
}

void buf_printf(struct buf *buf, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	const int length = vsnprintf(NULL, 0, format, args);
	va_end(args);
	if (length < 0)
		buf->failed = true;

	char *to = (char *)grow(buf, (size_t)length);
	if (!to)
		return;
	va_start(args, format);
	vsnprintf(to, (size_t)length + 1, format, args);
	va_end(args);
}

void buf_pad(struct buf *buf, size_t unit)
{
	buf_extend(buf, align_up(buf->size, unit) - buf->size);
}

const char *buf_text(const struct buf *buf)
{
	return buf->data ? (const char *)buf->data : "";
}
