/*
 * cursor.h - steps through bytes from a recording, in either byte order, and never beyond their end.
 *
 * Running out sticks: later steps give 0, NULL or "", so a caller parses a whole thing and checks `overrun` once.
 */
#ifndef FASTREC_IO_READ_CURSOR_H
#define FASTREC_IO_READ_CURSOR_H

#include "base/util.h"

#include <stdbool.h>

struct data_cursor {
	const uint8_t *at;
	size_t left;
	bool swapped;
	bool overrun;
};

static inline const uint8_t *cursor_bytes(struct data_cursor *cursor, uint64_t size)
{
	const uint8_t *start = cursor->at;

	if (cursor->overrun || size > cursor->left) {
		cursor->overrun = true;
		return NULL;
	}
	if (size) {
		cursor->at += size;
		cursor->left -= size;
	}
	return start;
}

static inline uint16_t cursor_u16(struct data_cursor *cursor)
{
	const uint8_t *at = cursor_bytes(cursor, 2);
	uint16_t value = 0;

	if (at)
		memcpy(&value, at, sizeof(value));
	return cursor->swapped ? __builtin_bswap16(value) : value;
}

static inline uint32_t cursor_u32(struct data_cursor *cursor)
{
	const uint8_t *at = cursor_bytes(cursor, 4);
	const uint32_t value = at ? load_u32(at) : 0;

	return cursor->swapped ? __builtin_bswap32(value) : value;
}

static inline uint64_t cursor_u64(struct data_cursor *cursor)
{
	const uint8_t *at = cursor_bytes(cursor, 8);
	const uint64_t value = at ? load_u64(at) : 0;

	return cursor->swapped ? __builtin_bswap64(value) : value;
}

/* A string that ends within the next size bytes; steps over all of them. */
static inline const char *cursor_padded_text(struct data_cursor *cursor, uint64_t size)
{
	const uint8_t *at = cursor_bytes(cursor, size);

	if (at && memchr(at, 0, size))
		return (const char *)at;
	cursor->overrun = true;
	return "";
}

/* A string and its NUL. */
static inline const char *cursor_text(struct data_cursor *cursor)
{
	return cursor_padded_text(cursor, cursor->left ? strnlen((const char *)cursor->at, cursor->left) + 1 : 1);
}

#endif
