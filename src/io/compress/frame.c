/*
 * Readers decompress one COMPRESSED record at a time and have three rules. A frame must start a record. Nothing may
 * follow a frame's end in its record. And every record must yield output, so it must hold the end of a zstd block.
 */
#include "io/compress/frame.h"

#include "io/format/layout.h"

#include <endian.h>
#include <xxhash.h>

_Static_assert(XXH_VERSION_NUMBER >= 800, "before xxHash 0.8, XXH3 gave other values");

#define PAYLOAD_BYTES (RECORD_MAX_BYTES - sizeof(struct perf_event_header))
#define CHECKSUM_MAX_BYTES (sizeof(struct frame_checksum) + 7)
#define BLOCK_HEADER_BYTES 3

/* As RFC 8878 lays it out, for a frame that has no dictionary. */
static size_t frame_header_size(const uint8_t *frame)
{
	const uint8_t descriptor = frame[4];
	const bool single_segment = descriptor & 0x20;
	const size_t content_size_bytes = descriptor >> 6 ? (size_t)1 << (descriptor >> 6) : single_segment;

	return (single_segment ? 5U : 6U) + content_size_bytes;
}

static bool blocks_are_safe(const uint8_t *frame, size_t size)
{
	for (size_t at = frame_header_size(frame); at + BLOCK_HEADER_BYTES <= size;) {
		const uint32_t header = frame[at] | (uint32_t)frame[at + 1] << 8 | (uint32_t)frame[at + 2] << 16;
		const bool one_repeated_byte = (header >> 1 & 3) == 1;
		const size_t length = one_repeated_byte ? 1 : header >> 3;

		if (length > FRAME_SAFE_BYTES)
			return false;
		at += BLOCK_HEADER_BYTES + length;
	}
	return true;
}

/* Returns the length of what it has put there, which with the frame's is a multiple of 8. */
static size_t put_checksum_in_front(uint8_t *frame, size_t size)
{
	const size_t length = align_up(sizeof(struct frame_checksum) + size, 8) - size;
	const struct frame_checksum checksum = {
		.magic = htole32(FRAME_CHECKSUM_MAGIC),
		.skipped_bytes = htole32((uint32_t)(length - offsetof(struct frame_checksum, hash))),
		.hash = htole64(XXH3_64bits(frame, size)),
		.frame_bytes = htole32((uint32_t)size),
	};

	memset(frame - length, 0, length);
	memcpy(frame - length, &checksum, sizeof(checksum));
	return length;
}

size_t frame_gap(size_t most_bytes)
{
	return CHECKSUM_MAX_BYTES + (most_bytes / PAYLOAD_BYTES + 2) * sizeof(struct perf_event_header);
}

size_t frame_to_records(uint8_t *frame, size_t size, uint8_t *out)
{
	if (!size || !blocks_are_safe(frame, size))
		return 0;

	const size_t added = put_checksum_in_front(frame, size);
	uint8_t *to = out;
	frame -= added;
	for (size_t left = size + added; left;) {
		const size_t payload = min_u64(left, PAYLOAD_BYTES);
		const struct perf_event_header header = { .type = RECORD_COMPRESSED,
							  .size = (uint16_t)(sizeof(header) + payload) };

		memcpy(to, &header, sizeof(header));
		memmove(to + sizeof(header), frame, payload);
		to += header.size;
		frame += payload;
		left -= payload;
	}
	return (size_t)(to - out);
}
