#include "io/compress/matcher.h"
#include "support/made_up_records.h"

#include <criterion/criterion.h>
#include <stdlib.h>
#include <zstd.h>

static uint8_t gathered[MIB], packed[4 * MIB], unpacked[MIB];
static struct matcher *matcher, *narrow;
static uint64_t dice;

static void create(void)
{
	cr_assert_not_null(matcher = matcher_create(arch_has_wide_vectors()));
	cr_assert_not_null(narrow = matcher_create(false));
}

static void destroy(void)
{
	matcher_destroy(matcher);
	matcher_destroy(narrow);
}

TestSuite(matcher, .init = create, .fini = destroy);

/* Frees the records. Returns the frame's size in hundredths of what zstd's level 1 makes. */
static size_t round_trip_of(struct record_list list)
{
	const size_t size = matcher_compress(matcher, list, packed, sizeof(packed));

	cr_assert_eq(matcher_compress(narrow, list, packed + size, sizeof(packed) - size), size);
	cr_assert_eq(memcmp(packed, packed + size, size), 0, "the frame depends on the processor");
	record_list_gather(list, gathered);
	cr_assert_eq(ZSTD_decompress(unpacked, sizeof(unpacked), packed, size), list.bytes);
	cr_assert_eq(memcmp(unpacked, gathered, list.bytes), 0);
	records_free(list);
	return 100 * size / ZSTD_compress(packed, sizeof(packed), gathered, list.bytes, 1);
}

static size_t round_trip(struct record_mix mix, size_t bytes)
{
	return round_trip_of(records_make(mix, bytes, MOST_RECORDS, &dice));
}

Test(matcher, records_of_any_size_and_likeness_come_back_intact)
{
	for (size_t i = 0; i < 300; i++) {
		const uint64_t most_words = (const uint64_t[]){ 3, 12, 40, 300, RECORD_MAX_BYTES / 8 }[i % 5];
		const struct record_mix mix = { .cpus = 1 + roll_below(&dice, 9),
						.layouts = 1 + roll_below(&dice, 4),
						.least_words = i % 2 ? 1 : most_words,
						.most_words = most_words,
						.changes = roll_below(&dice, 2 + most_words * (i % 7) / 4),
						.functions = i % 3 ? 0 : UINT64_C(1) << roll_below(&dice, 20),
						.shuffled = i % 11 == 0 };

		round_trip(mix, 8 + roll_below(&dice, i % 13 ? 300 * KIB : 200));
	}
}

Test(matcher, the_longest_lengths_and_offsets_and_the_most_records_come_back_intact)
{
	const uint64_t most = RECORD_MAX_BYTES / 8;

	round_trip((struct record_mix){ 1, 1, 1, 1, 0, 0, false }, MIB);
	round_trip((struct record_mix){ 1, 1, 4, 4, 0, 0, false }, MIB);
	round_trip((struct record_mix){ 1, 1, most, most, 0, 0, false }, MIB);
	round_trip((struct record_mix){ 4, 4, most, most, 0, 0, false }, MIB);
	round_trip((struct record_mix){ 1, 1, most, most, 9 * most, 0, false }, MIB);
	round_trip((struct record_mix){ 4000, 1, 12, 40, 1, 0, false }, MIB);
}

Test(matcher, a_block_has_room_for_records_of_the_shortest_matches)
{
	const struct record_mix mix = { 1, 1, RECORD_MAX_BYTES / 8, RECORD_MAX_BYTES / 8, 0, 0, false };

	/* The last record comes when the block is all but full. */
	for (size_t noisy_bytes = 32000; noisy_bytes < 33000; noisy_bytes += 40) {
		const struct record_list list = records_make(mix, MIB, 4, &dice);

		for (size_t i = 2; i < 4; i++)
			for (size_t at = 96; at < (i == 2 ? noisy_bytes : RECORD_MAX_BYTES); at += 4)
				((uint8_t *)(uintptr_t)list.records[i])[at] += (uint8_t)i;
		round_trip_of(list);
	}
}

/* A match then often starts in one record's last bytes, and covers all of the next. */
Test(matcher, short_records_that_mostly_repeat_come_back_intact)
{
	for (uint64_t words = 3; words <= 9; words++) {
		const struct record_list list =
			records_make((struct record_mix){ 1, 1, words, words, 0, 0, false }, MIB, MOST_RECORDS, &dice);

		for (size_t i = 0; i < list.count; i++) {
			uint8_t *bytes = (uint8_t *)(uintptr_t)list.records[i];

			memset(bytes + 8, 'a' + (int)roll_below(&dice, 3), 8 * words - 8);
			bytes[8 * words - 1 - roll_below(&dice, 8)] ^= (uint8_t)roll_below(&dice, 2);
		}
		round_trip_of(list);
	}
}

Test(matcher, no_frame_refers_to_an_earlier_one_even_after_4_gib)
{
	const struct record_mix mix = { 2, 40, 10, 60, 2, 2, false };
	const struct record_list list = records_make(mix, MIB, MOST_RECORDS, &dice);

	round_trip(mix, 300 * KIB);
	/* A frame that has no room is given up at once, but its bytes count. */
	for (uint64_t bytes = 0; bytes < UINT32_MAX - 4 * MIB; bytes += list.bytes) {
		cr_assert_eq(matcher_compress(matcher, list, packed, 1), 0);
		cr_assert_eq(matcher_compress(narrow, list, packed, 1), 0);
	}
	records_free(list);
	for (size_t i = 0; i < 20; i++)
		round_trip(mix, 300 * KIB);
}

Test(matcher, interleaved_cpus_come_out_smaller_than_by_zstd)
{
	cr_assert_lt(round_trip((struct record_mix){ 64, 1, 12, 12, 1, 0, false }, MIB), 100);
}

Test(matcher, the_first_field_tells_layouts_apart)
{
	cr_assert_lt(round_trip((struct record_mix){ 1, 40, 64, 64, 0, 0, false }, MIB), 100);
}

Test(matcher, call_chains_come_out_smaller_than_by_zstd)
{
	cr_assert_lt(round_trip((struct record_mix){ 2, 40, 10, 60, 0, 2, false }, MIB), 100);
}

Test(matcher, nothing_is_written_beyond_the_room)
{
	const struct record_list list =
		records_make((struct record_mix){ 3, 3, 1, 40, 9, 0, false }, 4 * KIB, 99, &dice);
	size_t size = 0;

	for (size_t room = 1; !size; room++) {
		uint8_t *out = malloc(room);

		size = matcher_compress(matcher, list, out, room);
		cr_assert(room < 4 * list.bytes && size <= room);
		free(out);
	}
	records_free(list);
}
