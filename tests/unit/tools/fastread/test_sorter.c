#include "fastread/input/sorter.h"

#include <criterion/criterion.h>
#include <errno.h>
#include <stdlib.h>

static struct sorter *sorter;
static uint32_t added, taken, last_tag;
static uint64_t last_ns;

static void set_up(void)
{
	cr_assert_eq(sorter_create(&sorter, UINT64_MAX), 0);
}

static void tear_down(void)
{
	sorter_destroy(sorter);
}

TestSuite(sorter, .init = set_up, .fini = tear_down);

static int add(uint64_t time_ns)
{
	const struct perf_event_header record = { .type = PERF_RECORD_SAMPLE, .size = sizeof(record) };
	const int rc = sorter_add(sorter, &record, time_ns, added);

	added += rc == 0;
	return rc;
}

static void take_in_order(void)
{
	for (const struct lane_entry *entry; (entry = sorter_take(sorter)); taken++) {
		if (entry->time_ns < last_ns || (entry->time_ns == last_ns && entry->tag < last_tag))
			cr_assert_fail("record %u comes after record %u", entry->tag, last_tag);
		last_ns = entry->time_ns;
		last_tag = entry->tag;
	}
}

Test(sorter, holds_a_round_back_until_the_next_has_ended)
{
	cr_assert(add(20) == 0 && add(10) == 0 && sorter_end_round(sorter) == 0);
	take_in_order();
	cr_expect_eq(taken, 0);
	cr_assert(add(15) == 0 && add(30) == 0 && sorter_end_round(sorter) == 0);
	take_in_order();
	cr_expect(taken == 3 && last_ns == 20);
	cr_assert(add(UINT64_MAX) == 0 && sorter_release_all(sorter) == 0);
	take_in_order();
	cr_expect_eq(taken, 5);
}

Test(sorter, rings_that_overlap_come_out_in_order_with_ties_as_they_were)
{
	srandom(1);
	for (uint64_t round = 1; round <= 50; round++) {
		for (int ring = 0; ring < 64; ring++) {
			uint64_t time_ns = 100 * round + (uint64_t)random() % 50;

			for (; time_ns < 100 * round + 150; time_ns += (uint64_t)random() % 8)
				if (add(time_ns) != 0)
					cr_assert_fail("no room");
		}
		cr_assert_eq(sorter_end_round(sorter), 0);
		take_in_order();
	}
	cr_expect_gt(taken, added / 10 * 9);
	cr_assert_eq(sorter_release_all(sorter), 0);
	take_in_order();
	cr_expect_eq(taken, added);
}

Test(sorter, a_record_that_breaks_the_promise_is_kept)
{
	cr_assert(add(50) == 0 && sorter_end_round(sorter) == 0 && !sorter_take(sorter) &&
		  sorter_end_round(sorter) == 0);
	take_in_order();
	cr_assert(add(5) == 0 && sorter_end_round(sorter) == 0);
	last_ns = 0;
	take_in_order();
	cr_expect(taken == 2 && last_ns == 5);
}

Test(sorter, has_room_again_once_all_is_released)
{
	for (uint64_t i = 0; i < SORTER_MAX_LANES; i++)
		if (add(10000 - i) != 0)
			cr_assert_fail("no room");
	cr_assert_eq(add(1), -ENOSPC);
	cr_assert_eq(sorter_release_all(sorter), 0);
	take_in_order();
	cr_expect_eq(taken, SORTER_MAX_LANES);
	cr_expect_eq(add(1), 0);
}

Test(sorter, backward_rings_are_merged_with_the_rest)
{
	const struct perf_event_header record = { .type = PERF_RECORD_SAMPLE, .size = sizeof(record) };
	const uint32_t count = 4 * SORTER_MAX_LANES;

	cr_assert(add(1001) == 0 && sorter_end_round(sorter) == 0 && !sorter_take(sorter) && add(3001) == 0);
	for (uint32_t i = count; i-- > 0;)
		if (sorter_add_backward(sorter, &record, i - i % 2, i) != 0)
			cr_assert_fail("no room");
	cr_assert_eq(sorter_end_round(sorter), 0);
	take_in_order();
	cr_assert_eq(sorter_release_all(sorter), 0);
	take_in_order();
	cr_expect_eq(taken, count + 2);
}

Test(sorter, holds_no_more_than_its_limit)
{
	const struct perf_event_header record = { .type = PERF_RECORD_SAMPLE, .size = sizeof(record) };

	sorter_destroy(sorter);
	cr_assert_eq(sorter_create(&sorter, 3 * (sizeof(record) + sizeof(struct lane_entry))), 0);
	for (uint64_t start_ns = 10; start_ns <= 20; start_ns += 10) {
		cr_assert(add(start_ns + 2) == 0 && add(start_ns + 1) == 0);
		cr_assert_eq(sorter_add_backward(sorter, &record, start_ns, added++), 0);
		cr_expect_eq(add(start_ns + 3), -ENOSPC);
		cr_expect_eq(sorter_add_backward(sorter, &record, start_ns, added), -ENOSPC);
		cr_assert_eq(sorter_release_all(sorter), 0);
		take_in_order();
		cr_expect_eq(taken, added);
	}
}
