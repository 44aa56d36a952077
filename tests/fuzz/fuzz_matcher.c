/* Whatever the bytes, a frame made by the matcher unpacks to just those. */
#include "io/compress/matcher.h"

#include <stdlib.h>

#define FEW_COPIES 16

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Copies of the input that differ a little, as records of one event do. */
static uint8_t *repeat(const uint8_t *data, size_t size, size_t copies)
{
	uint8_t *bytes = malloc(copies * size);

	for (size_t copy = 0; bytes && copy < copies; copy++) {
		memcpy(bytes + copy * size, data, size);
		bytes[copy * size + data[copy % size] % size] ^= (uint8_t)copy;
	}
	return bytes;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static struct matcher *matchers[2];
	static ZSTD_CCtx *context;

	if (!context) {
		context = ZSTD_createCCtx();
		matchers[0] = matcher_create();
		matchers[1] = matcher_create();
		if (matchers[1])
			matcher_forgo_wide_vectors(matchers[1]);
	}

	struct matcher *matcher = matchers[size % 2];
	if (!matcher || size < 8)
		return 0;

	/* Now and then, enough for a third block. */
	const size_t copies = data[size - 1] % 64 == 33 ? 2 * ZSTD_BLOCKSIZE_MAX / size + 1 : FEW_COPIES;
	const size_t total = copies * size, room = ZSTD_compressBound(total);
	uint8_t *bytes = repeat(data, size, copies), *packed = malloc(room), *unpacked = malloc(total);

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
