#include "io/read/checksum.h"

#include <endian.h>
#include <xxhash.h>

bool checksum_parse(const uint8_t *bytes, size_t size, struct checksum *out)
{
	static const uint8_t zeros[8];
	struct frame_checksum stored;

	if (size < sizeof(stored) || le32toh(load_u32(bytes)) != FRAME_CHECKSUM_MAGIC)
		return false;
	memcpy(&stored, bytes, sizeof(stored));

	const size_t frame_bytes = le32toh(stored.frame_bytes);
	if (frame_bytes > CHECKSUM_MAX_FRAME_BYTES)
		return false;
	out->hash = le64toh(stored.hash);
	out->frame_end = align_up(sizeof(stored) + frame_bytes, 8);
	out->frame_start = out->frame_end - frame_bytes;
	return le32toh(stored.skipped_bytes) == out->frame_start - offsetof(struct frame_checksum, hash) &&
	       size >= out->frame_start &&
	       memcmp(bytes + sizeof(stored), zeros, out->frame_start - sizeof(stored)) == 0;
}

bool checksum_matches(const struct checksum *checksum, const uint8_t *bytes)
{
	return XXH3_64bits(bytes + checksum->frame_start, checksum->frame_end - checksum->frame_start) ==
	       checksum->hash;
}
