#include "sort/lane.h"

#include <criterion/criterion.h>
#include <sys/mman.h>
#include <unistd.h>

static struct lane *lane;

static void create(void)
{
	cr_assert_eq(lane_create(&lane, 16 * LANE_SEGMENT_BYTES), 0);
}

static void destroy(void)
{
	lane_destroy(lane);
}

TestSuite(lane, .init = create, .fini = destroy);

static size_t fill(uint32_t size, bool use_reserve)
{
	size_t count = 0;

	while (lane_append(lane, count, size, 0, use_reserve))
		count++;
	lane_publish(lane, 0);
	return count;
}

static size_t pop_all(void)
{
	size_t count = 0;

	for (const struct lane_entry *entry; (entry = lane_peek(lane)); count++)
		lane_pop(lane, entry);
	return count;
}

static size_t resident_pages(void)
{
	uint8_t pages[16 * LANE_SEGMENT_BYTES / (4 * KIB)] = { 0 };
	size_t count = 0;

	cr_assert_eq(mincore(lane->memory, 16 * LANE_SEGMENT_BYTES, pages), 0);
	for (size_t i = 0; i < ARRAY_SIZE(pages); i++)
		count += pages[i] & 1;
	return count;
}

Test(lane, a_quiet_one_keeps_to_a_few_pages_and_a_busy_one_gets_whole_segments)
{
	const size_t page_bytes = (size_t)getpagesize();

	for (size_t batch = 0; batch < 1000; batch++, lane_release(lane)) {
		lane_rewind(lane);
		lane_append(lane, 0, 512, 0, false);
		memset(lane->room.bytes - 512, 1, 512);
		lane_publish(lane, 0);
		cr_assert_eq(pop_all(), 1);
	}
	cr_assert_leq(resident_pages(), 6);

	if (madvise(lane->memory, page_bytes, MADV_POPULATE_WRITE) < 0)
		cr_skip_test("this kernel gives pages only at a fault");
	fill(KIB, false);
	cr_assert_geq(resident_pages(), 12 * LANE_SEGMENT_BYTES / page_bytes);
}

Test(lane, a_record_is_hidden_until_published)
{
	store_u64(lane_append(lane, 7, 8, 3, false), 42);
	cr_assert_null(lane_peek(lane));
	lane_publish(lane, 8);

	const struct lane_entry *entry = lane_peek(lane);
	cr_assert(entry && entry->time_ns == 7 && lane_entry_size(entry) == 8 && entry->tag == 3);
	cr_assert_eq(load_u64(lane_entry_data(entry)), 42);
}

Test(lane, what_is_retracted_never_shows_and_its_room_comes_back)
{
	const size_t capacity = fill(KIB, false);

	lane_destroy(lane);
	create();
	lane_append(lane, 0, KIB, 0, false);
	for (size_t count = 0; count < capacity; count += 97) {
		const struct lane_mark mark = lane_mark(lane);

		for (size_t i = 0; i < count; i++)
			cr_assert_not_null(lane_append(lane, 0, KIB, 0, false));
		lane_retract(lane, mark);
	}
	lane_publish(lane, 0);
	cr_assert_eq(pop_all(), 1);
	cr_assert_eq(fill(KIB, false), capacity - 1);
	cr_assert_eq(pop_all(), capacity - 1);
}

Test(lane, records_taken_from_the_room_are_adjacent_and_fill_the_segment)
{
	uint8_t *const start = lane->room.bytes;
	size_t count = 0;

	for (; lane_room_take(&lane->room, count, 8, 0); count++)
		store_u64(start + 8 * count, count);
	cr_assert_eq(count, LANE_SEGMENT_BYTES / (8 + sizeof(struct lane_entry)));
	lane_publish(lane, 0);
	for (size_t i = 0; i < count; i++) {
		const struct lane_entry *entry = lane_peek(lane);

		if (entry->time_ns != i || lane_entry_data(entry) != start + 8 * i || load_u64(start + 8 * i) != i)
			cr_assert_fail("record %zu is out of place", i);
		lane_pop(lane, entry);
	}
	cr_assert_null(lane_peek(lane));
}

Test(lane, the_watermark_never_falls)
{
	lane_publish(lane, 100);
	lane_publish(lane, 50);
	cr_assert_eq(lane_watermark(lane), 100);
}

Test(lane, an_eighth_is_kept_in_reserve)
{
	cr_assert_eq(fill(LANE_RECORD_MAX_BYTES, false), 28);
	cr_assert(lane_is_down_to_reserve(lane));
	cr_assert_eq(lane_backlog(lane), lane_capacity(lane));
	cr_assert_eq(fill(LANE_RECORD_MAX_BYTES, true), 4);
}

Test(lane, room_returns_only_on_release)
{
	const size_t count = fill(96, false);

	cr_assert_eq(pop_all(), count);
	cr_assert(lane_is_down_to_reserve(lane));
	lane_release(lane);
	cr_assert_not(lane_is_down_to_reserve(lane));
	cr_assert_eq(lane_backlog(lane), 0);
}

Test(lane, without_a_backlog_it_stays_within_two_segments)
{
	for (uint64_t i = 0; i < 10000; i++) {
		const uint8_t *bytes = lane_append(lane, i, 1008, 0, false);

		cr_assert(bytes && bytes < lane->memory + 2 * LANE_SEGMENT_BYTES);
		lane_publish(lane, i);
		cr_assert_eq(pop_all(), 1);
		lane_release(lane);
	}
}

Test(lane, rewound_before_each_batch_it_stays_within_a_few_pages)
{
	for (uint64_t i = 0; i < 1000; i++) {
		lane_rewind(lane);

		const uint8_t *bytes = lane_append(lane, i, 1008, 0, false);
		cr_assert_lt((size_t)(bytes - lane->memory) % LANE_SEGMENT_BYTES, 8 * KIB);
		lane_publish(lane, i);
		cr_assert_eq(pop_all(), 1);
		lane_release(lane);
	}
}

Test(lane, it_is_released_only_as_far_as_asked)
{
	fill(LANE_RECORD_MAX_BYTES, false);
	for (size_t i = 0; i < 7; i++)
		lane_pop(lane, lane_peek(lane));

	const uint64_t three_segments = lane_popped(lane);
	const size_t held_bytes = lane_held(lane);
	pop_all();
	lane_release_up_to(lane, three_segments);
	lane_release_up_to(lane, 1);
	cr_assert_eq(lane_backlog(lane), 0);
	cr_assert_eq(lane_held(lane), held_bytes - 3 * LANE_SEGMENT_BYTES);
	cr_assert_eq(fill(LANE_RECORD_MAX_BYTES, false), 6);
}

static void pass_through(size_t segments)
{
	for (size_t i = 0; i < 2 * segments; i++)
		memset(lane_append(lane, 0, LANE_RECORD_MAX_BYTES, 0, false), 1, LANE_RECORD_MAX_BYTES);
	lane_publish(lane, 0);
	pop_all();
	lane_release(lane);
}

Test(lane, trimming_gives_back_what_a_burst_took_and_keeps_what_is_in_use)
{
	const size_t segment_pages = LANE_SEGMENT_BYTES / (size_t)getpagesize();

	pass_through(12);
	cr_assert(lane_trim(lane));
	cr_assert_geq(resident_pages(), 11 * segment_pages);
	pass_through(3);
	cr_assert(lane_trim(lane));
	cr_assert(resident_pages() >= 3 * segment_pages && resident_pages() <= 6 * segment_pages + 16);
	cr_assert_not(lane_trim(lane));
	cr_assert_leq(resident_pages(), 2 * segment_pages + 16);
}
