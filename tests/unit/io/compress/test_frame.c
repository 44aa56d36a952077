#include "io/compress/frame.h"
#include "io/format/record.h"

#include <criterion/criterion.h>
#include <stdlib.h>
#include <zstd.h>

#define CHUNK_BYTES MIB

/* Of every 64 bytes, that many are random. */
static void fill(uint8_t *chunk, size_t size, size_t noise)
{
	uint64_t random = noise;

	for (size_t i = 0; i < size; i++) {
		random = random * UINT64_C(6364136223846793005) + 1;
		chunk[i] = i % 64 < noise ? (uint8_t)(random >> 56) : 0;
	}
}

/* Reads as perf does: one call for each record, which must use all of its input and yield something. */
static size_t unpack_strictly(const uint8_t *packed, size_t size, void *out)
{
	ZSTD_DCtx *context = ZSTD_createDCtx();
	ZSTD_outBuffer output = { out, CHUNK_BYTES, 0 };

	for (size_t at = 0; at < size;) {
		const struct perf_event_header *header = (const void *)(packed + at);
		ZSTD_inBuffer input = { header + 1, header->size - sizeof(*header), 0 };
		const size_t before = output.pos;

		cr_assert(header->type == RECORD_COMPRESSED && header->size % 8 == 0);
		while (input.pos < input.size && output.pos == before)
			cr_assert_not(ZSTD_isError(ZSTD_decompressStream(context, &output, &input)));
		cr_assert_eq(input.pos, input.size, "a second frame starts inside a record");
		cr_assert_gt(output.pos, before, "a record yields nothing");
		at += header->size;
	}
	ZSTD_freeDCtx(context);
	return output.pos;
}

Test(frame, every_record_obeys_the_readers_rules_at_any_ratio)
{
	static const size_t sizes[] = { 1000, 61448, 200000, CHUNK_BYTES };
	static const size_t noises[] = { 0, 3, 29, 33, 56, 3 };
	uint8_t *chunk = malloc(CHUNK_BYTES), *packed = malloc(CHUNK_BYTES), *unpacked = malloc(CHUNK_BYTES);
	struct frame_packer *packer;

	cr_assert_eq(frame_packer_create(&packer), 0);
	for (size_t i = 0; i < ARRAY_SIZE(sizes) * ARRAY_SIZE(noises); i++) {
		const size_t size = sizes[i / ARRAY_SIZE(noises)];

		fill(chunk, size, noises[i % ARRAY_SIZE(noises)]);

		const size_t packed_size = frame_pack(
			packer, (struct codec_input){ chunk, size, i % 2 ? 1 : 3, i % 5 == 4, true, NULL }, packed);
		cr_assert(packed_size <= size && (packed_size || size == 1000), "case %zu", i);
		if (!packed_size)
			continue;
		cr_assert_eq(unpack_strictly(packed, packed_size, unpacked), size);
		cr_assert_arr_eq(unpacked, chunk, size);
	}

	fill(chunk, CHUNK_BYTES, 64);
	cr_assert_eq(frame_pack(packer, (struct codec_input){ chunk, CHUNK_BYTES, 1, false, true, NULL }, packed), 0,
		     "noise is better written plain");
	frame_packer_destroy(packer);
	free(chunk);
	free(packed);
	free(unpacked);
}
