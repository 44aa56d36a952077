/* Whatever the bytes, a frame made by the matcher unpacks to just those. */
#include "io/write/matcher.h"

#include <stdlib.h>

#define COPIES 16

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Copies of the input that differ a little, as records of one event do. */
static uint8_t *repeat(const uint8_t *data, size_t size)
{
	uint8_t *bytes = malloc(COPIES * size);

	for (size_t copy = 0; bytes && copy < COPIES; copy++) {
		memcpy(bytes + copy * size, data, size);
		bytes[copy * size + data[copy % size] % size] ^= (uint8_t)copy;
	}
	return bytes;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static struct matcher *matcher;
	static ZSTD_CCtx *context;

	if (!context) {
		context = ZSTD_createCCtx();
		matcher = matcher_create();
	}
	if (!matcher || size < 8)
		return 0;

	const size_t total = COPIES * size, room = ZSTD_compressBound(total);
	uint8_t *bytes = repeat(data, size), *packed = malloc(room), *unpacked = malloc(total);

	for (enum match_key key = MATCH_BY_EVENT; key <= MATCH_BY_FIELD; key++) {
		ZSTD_CCtx_reset(context, ZSTD_reset_session_and_parameters);

		const size_t packed_size = matcher_compress(matcher, context, key, bytes, total, packed, room);
		if (ZSTD_decompress(unpacked, total, packed, packed_size) != total ||
		    memcmp(unpacked, bytes, total) != 0)
			abort();
	}
	free(bytes);
	free(packed);
	free(unpacked);
	return 0;
}
