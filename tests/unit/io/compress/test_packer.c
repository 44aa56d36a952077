#include "io/compress/packer.h"
#include "support/made_up_records.h"

#include <criterion/criterion.h>
#include <stdlib.h>
#include <zstd.h>

static const struct record_mix interleaved = { 64, 1, 12, 12, 1, 0, false };
static const struct record_mix shuffled = { 1, 40, 8, 200, 0, 0, true };

#define MOST_BYTES (4 * MIB)

static uint8_t gathered[MOST_BYTES], unpacked[MOST_BYTES], frame[2 * MOST_BYTES];
static struct packer *packer;
static uint64_t dice;

static void create(void)
{
	cr_assert_eq(packer_create(&packer, MOST_BYTES), 0);
}

static void destroy(void)
{
	packer_destroy(packer);
}

TestSuite(packer, .init = create, .fini = destroy);

/* Reads as perf does: one call for each record, which must use all of its input and yield something. */
static size_t unpack_strictly(const uint8_t *packed, size_t size, void *out)
{
	ZSTD_DCtx *context = ZSTD_createDCtx();
	ZSTD_outBuffer output = { out, MOST_BYTES, 0 };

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

/* Returns the packed size, or 0. */
static size_t round_trip(struct record_list list, int32_t level)
{
	uint8_t *packed = malloc(list.bytes);
	const size_t size = packer_pack(packer, list, level, packed);

	record_list_gather(list, gathered);
	if (size) {
		cr_assert_eq(unpack_strictly(packed, size, unpacked), list.bytes);
		cr_assert_eq(memcmp(unpacked, gathered, list.bytes), 0);
	}
	free(packed);
	return size;
}

/* Whether the frame is libzstd's own at that level, with only a checksum and headers besides. */
static bool is_by_zstd(struct record_list list, int32_t level)
{
	const size_t size = round_trip(list, level);

	return size - ZSTD_compress(frame, sizeof(frame), gathered, list.bytes, level) < 64;
}

Test(packer, every_record_obeys_the_readers_rules_at_any_ratio)
{
	static const size_t sizes[] = { 1024, 61448, 200000, MIB };
	static const size_t changes[] = { 0, 3, 29, 45, 90, 3 };

	for (size_t i = 0; i < 2 * ARRAY_SIZE(sizes) * ARRAY_SIZE(changes); i++) {
		const size_t size = sizes[i / 2 / ARRAY_SIZE(changes)];
		const struct record_mix mix = { 1, 1, 16, 16, changes[i / 2 % ARRAY_SIZE(changes)], 0, false };
		const struct record_list list = records_make(mix, size, MOST_RECORDS, &dice);

		cr_assert(round_trip(list, i % 2 ? 1 : 3) || size == 1024, "case %zu", i);
		records_free(list);
	}
}

Test(packer, noise_is_left_plain)
{
	const struct record_list list =
		records_make((struct record_mix){ 1, 1, 8000, 8000, 900000, 0, false }, MIB, 4, &dice);

	cr_assert_eq(round_trip(list, 1), 0);
	records_free(list);
}

Test(packer, a_block_that_is_too_long_for_a_record_is_left_to_zstd)
{
	const struct record_list calm = records_make(interleaved, MIB, MOST_RECORDS, &dice);
	const struct record_list large =
		records_make((struct record_mix){ 1, 1, 8000, 8000, 0, 0, false }, MIB, 9, &dice);

	/* Only entropy coding shrinks these. */
	for (size_t i = 0; i < large.count; i++)
		for (size_t at = sizeof(struct perf_event_header); at < large.records[i]->size; at++)
			((uint8_t *)(uintptr_t)large.records[i])[at] &= 0x3f;
	cr_assert_not(is_by_zstd(calm, 1));
	cr_assert_gt(round_trip(large, 1), 0);
	records_free(calm);
	records_free(large);
}

Test(packer, the_way_follows_the_records_as_they_change)
{
	const struct record_list alike = records_make(interleaved, MIB, MOST_RECORDS, &dice);
	const struct record_list unlike = records_make(shuffled, MIB, MOST_RECORDS, &dice);
	size_t batches = 0;

	cr_assert(is_by_zstd(unlike, 1));
	while (is_by_zstd(alike, 1))
		cr_assert_lt(++batches, 40);
	while (!is_by_zstd(unlike, 1))
		cr_assert_lt(++batches, 80);
	records_free(alike);
	records_free(unlike);
}

Test(packer, small_batches_and_higher_levels_are_libzstds)
{
	const struct record_list large = records_make(interleaved, MIB, MOST_RECORDS, &dice);
	const struct record_list small = records_make(interleaved, 40 * KIB, MOST_RECORDS, &dice);

	cr_assert_not(is_by_zstd(large, 1));
	cr_assert(is_by_zstd(large, 2));
	cr_assert(is_by_zstd(small, 1));
	records_free(large);
	records_free(small);
}

Test(packer, a_batch_beyond_the_matchers_reach_is_libzstds)
{
	const struct record_list list = records_make(interleaved, MOST_BYTES, MOST_RECORDS, &dice);

	cr_assert_gt(list.bytes, MATCHER_MAX_BYTES);
	cr_assert_gt(round_trip(list, 1), 0);
	cr_assert_lt(round_trip(list, 1) - ZSTD_compress(frame, sizeof(frame), gathered, list.bytes, 1), KIB);
	records_free(list);
}
