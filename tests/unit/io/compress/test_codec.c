#include "io/compress/codec.h"
#include "io/compress/matcher.h"
#include "io/format/record.h"

#include <criterion/criterion.h>
#include <stdlib.h>

#define ID_WORD 1
#define TIME_WORD 4
#define FIELD_WORD 8
#define ROOM_BYTES ZSTD_COMPRESSBOUND(MIB)

/* Records of so many CPUs, each of which repeats its own layouts but for a time and so many changed bytes. */
struct stream {
	uint64_t cpus, layouts;
	uint64_t least_words, most_words;
	uint64_t changes;
};

static const struct stream interleaved = { 64, 1, 12, 12, 1 };
static const struct stream varied = { 1, 40, 64, 64, 0 };

static uint8_t chunk[MIB], packed[ROOM_BYTES], unpacked[MIB];
static struct codec *codec;
static struct matcher *matcher;
static ZSTD_CCtx *context;
static uint64_t dice;
static bool hurried;

static void create(void)
{
	cr_assert_eq(codec_create(&codec), 0);
	matcher = matcher_create();
	context = ZSTD_createCCtx();
}

static void destroy(void)
{
	codec_destroy(codec);
	matcher_destroy(matcher);
	ZSTD_freeCCtx(context);
}

TestSuite(codec, .init = create, .fini = destroy);

static uint64_t roll(uint64_t *state, uint64_t below)
{
	*state = *state * UINT64_C(6364136223846793005) + 1442695040888963407;
	return (*state >> 24) % below;
}

static size_t fill(struct stream stream, size_t room)
{
	for (size_t at = 0;;) {
		const uint64_t cpu = roll(&dice, stream.cpus);
		uint64_t layout = (cpu * stream.layouts + roll(&dice, stream.layouts)) * GOLDEN_RATIO;
		const size_t size =
			8 * (stream.least_words + roll(&layout, stream.most_words - stream.least_words + 1));

		if (at + size > room)
			return at;
		for (size_t word = 0; word < size / 8; word++) {
			const uint64_t fixed = word == FIELD_WORD ? 0 : roll(&layout, UINT32_MAX) * GOLDEN_RATIO;

			store_u64(chunk + at + 8 * word, word == ID_WORD ? cpu : word == TIME_WORD ? at : fixed);
		}
		for (size_t i = 0; i < stream.changes; i++)
			chunk[at + (stream.changes == 1 ? size - 1 : roll(&dice, size))]++;
		memcpy(chunk + at, &(struct perf_event_header){ .type = PERF_RECORD_SAMPLE, .size = (uint16_t)size },
		       8);
		at += size;
	}
}

static size_t checked(size_t packed_size, size_t size)
{
	cr_assert_eq(ZSTD_decompress(unpacked, sizeof(unpacked), packed, packed_size), size);
	cr_assert_arr_eq(unpacked, chunk, size);
	return packed_size;
}

static size_t by_codec(size_t size)
{
	return checked(
		codec_compress(codec, (struct codec_input){ chunk, size, 1, hurried, true, NULL }, packed, ROOM_BYTES),
		size);
}

static size_t by_zstd(size_t size)
{
	return ZSTD_compress(packed, ROOM_BYTES, chunk, size, 1);
}

/* From memory of just that size, so that a look beyond it is caught. */
static size_t by_matcher(enum match_key key, size_t size)
{
	uint8_t *copy = memcpy(malloc(max_u64(size, 1)), chunk, size);

	ZSTD_CCtx_reset(context, ZSTD_reset_session_and_parameters);

	const size_t packed_size = matcher_compress(matcher, context, key, copy, size, packed, ROOM_BYTES);
	free(copy);
	return packed_size;
}

static void require_matcher(void)
{
	if (!matcher_is_usable())
		cr_skip_test("this zstd takes no sequences");
	cr_assert_not_null(matcher);
}

Test(codec, the_matcher_keeps_records_of_any_size_and_a_cut_one_intact)
{
	require_matcher();
	for (size_t i = 0; i < 120; i++) {
		const uint64_t most_words = (const uint64_t[]){ 3, 20, 300, RECORD_MAX_BYTES / 8 }[i % 4];
		const struct stream stream = { 1 + roll(&dice, 9), 1 + roll(&dice, 4), i % 8 < 4 ? 1 : most_words,
					       most_words, roll(&dice, 2 + most_words / 4) };
		const size_t size = i % 3 ? 64 + roll(&dice, 400 * KIB) : (1 + i % 2) * ZSTD_BLOCKSIZE_MAX;

		fill(stream, MIB);
		if (i % 5 == 0) /* from there on, the bytes are no records */
			memset(chunk + roll(&dice, size), 0, 64);
		checked(by_matcher(i % 7 < 4 ? MATCH_BY_EVENT : MATCH_BY_FIELD, size), size);
	}
}

Test(codec, the_frame_does_not_depend_on_the_processor)
{
	static uint8_t frames[2][ROOM_BYTES];
	const size_t size = fill((struct stream){ 5, 3, 1, 40, 3 }, 300 * KIB);

	require_matcher();
	for (uint32_t i = 0; i < 2; i++)
		memcpy(frames[i], packed, checked(by_matcher(MATCH_BY_EVENT + i, size), size));
	matcher_forgo_wide_vectors(matcher);
	for (uint32_t i = 0; i < 2; i++) {
		const size_t packed_size = checked(by_matcher(MATCH_BY_EVENT + i, size), size);

		cr_assert_arr_eq(frames[i], packed, packed_size);
	}
}

Test(codec, the_matcher_has_room_for_a_block_of_the_shortest_matches)
{
	require_matcher();
	for (size_t blocks = 1; blocks <= 8; blocks++) {
		const size_t size = fill((struct stream){ 1, 1, 512, 512, 0 }, blocks * ZSTD_BLOCKSIZE_MAX);

		for (size_t at = 0; at < size; at++)
			if (at % 4096 >= 16 && at % 4096 % 5 == 0)
				chunk[at] = (uint8_t)(at / 4096);

		const size_t packed_size = by_matcher(MATCH_BY_EVENT, size);
		cr_assert_eq(packed_size > 0, blocks <= 4, "%zu blocks", blocks);
		if (packed_size)
			checked(packed_size, size);
	}
}

/* A slice of these suits the matcher, but a chunk has more sequences than it has room for. */
static size_t fill_with_short_matches(void)
{
	const size_t size = fill((struct stream){ 8, 1, 16, 16, 0 }, MIB);

	for (size_t at = 0; at < size; at += 8)
		if (at % 128 >= 16)
			chunk[at] = (uint8_t)roll(&dice, 256);
	return size;
}

Test(codec, records_that_differ_everywhere_are_left_to_zstd_from_then_on)
{
	require_matcher();
	for (size_t after_a_trial = 0; after_a_trial < 2; after_a_trial++) {
		if (after_a_trial)
			by_codec(fill(interleaved, MIB));

		const size_t size = fill_with_short_matches();
		cr_assert_eq(by_matcher(MATCH_BY_EVENT, size), 0);
		cr_assert_lt(by_codec(size), by_zstd(size) * 5 / 4);

		/* Haste changes nothing only while the matcher is at work. */
		const size_t unhurried = by_codec(size);
		hurried = true;
		cr_assert_neq(by_codec(size), unhurried);
		hurried = false;
		destroy();
		create();
	}
}

static bool rings_at_zero(void *calls_left)
{
	return --*(int32_t *)calls_left <= 0;
}

Test(codec, an_alarm_at_any_block_turns_a_slow_level_into_level_1)
{
	const size_t size = fill(varied, 2 * ZSTD_BLOCKSIZE_MAX + 512), quick = by_zstd(size);

	for (int32_t calls = 1; calls <= 4; calls++) {
		const struct codec_alarm alarm = { rings_at_zero, &(int32_t){ calls } };
		const struct codec_input input = { chunk, size, 9, false, true, &alarm };

		cr_assert_eq(checked(codec_compress(codec, input, packed, ROOM_BYTES), size) == quick, calls <= 3);
		*(int32_t *)alarm.context = 9;
		cr_assert_eq(codec_compress(codec, input, packed, 100), 0);
	}
}

Test(codec, interleaved_cpus_come_out_smaller_than_by_zstd_alone)
{
	require_matcher();

	const size_t size = fill(interleaved, MIB);
	cr_assert_lt(by_codec(size), by_zstd(size) * 9 / 10);
}

Test(codec, the_first_field_tells_layouts_apart)
{
	require_matcher();

	const size_t size = fill(varied, MIB);
	for (size_t at = 0; at < size; at += 8 * varied.most_words)
		store_u64(chunk + at + sizeof(uint64_t) * FIELD_WORD, load_u64(chunk + at + 16));
	cr_assert_lt(checked(by_matcher(MATCH_BY_FIELD, size), size), by_matcher(MATCH_BY_EVENT, size) / 10);
}

Test(codec, a_stream_that_changes_gets_a_new_trial_soon)
{
	require_matcher();
	by_codec(fill((struct stream){ 1, 1, 12, 12, 1 }, MIB));

	const size_t size = fill(varied, MIB), fair = by_zstd(size);
	cr_assert_gt(by_codec(size), 2 * fair);
	for (size_t i = 0; i < 6; i++)
		by_codec(size);
	cr_assert_lt(by_codec(size), fair * 5 / 4);
}

Test(codec, the_matcher_is_not_judged_by_its_start)
{
	require_matcher();

	/* Each CPU has the same words in other places, which only zstd's search can tell in a CPU's first record. */
	const size_t size = fill((struct stream){ 32, 1, 32, 32, 0 }, MIB);
	for (uint8_t *record = chunk; record < chunk + size; record += 32 * sizeof(uint64_t)) {
		for (size_t word = FIELD_WORD; word < 30; word++)
			store_u64(record + 8 * word,
				  (word + load_u64(record + sizeof(uint64_t) * ID_WORD)) * GOLDEN_RATIO);
		for (size_t at = 30 * sizeof(uint64_t); at < 32 * sizeof(uint64_t); at++)
			record[at] = (uint8_t)roll(&dice, 256);
	}

	const size_t searched = by_codec(size);
	cr_assert_lt(by_codec(size), searched);
}

Test(codec, the_small_chunks_after_a_burst_do_not_suffer_from_its_tuning)
{
	by_codec(fill((struct stream){ 1, 1, 12, 12, 1 }, MIB));

	const size_t size = fill(varied, 100 * KIB);
	cr_assert_eq(by_codec(size), by_zstd(size));
}

Test(codec, the_matcher_stays_within_a_room_that_is_too_small)
{
	require_matcher();

	const size_t size = fill(interleaved, 16 * KIB);
	for (size_t room = 0; room < 64; room++) {
		memset(packed, 0xaa, KIB);
		ZSTD_CCtx_reset(context, ZSTD_reset_session_and_parameters);
		cr_assert_eq(matcher_compress(matcher, context, MATCH_BY_EVENT, chunk, size, packed + KIB / 2, room),
			     0);
		for (size_t at = 0; at < KIB; at++)
			if (at - KIB / 2 >= room && packed[at] != 0xaa)
				cr_assert_fail("with room for %zu bytes, byte %zu was written", room, at);
	}
}

Test(codec, haste_lowers_the_level_unless_the_matcher_is_at_work)
{
	require_matcher();

	const size_t size = fill(interleaved, MIB);
	hurried = true;
	cr_assert_gt(by_codec(size), by_zstd(size));
	hurried = false;

	const size_t matched = by_codec(size);
	hurried = true;
	cr_assert_eq(by_codec(size), matched);
}
