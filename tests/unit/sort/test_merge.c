#include "sort/merge.h"
#include "support/made_up_records.h"

#include <criterion/criterion.h>

#define LANES 3

static struct lane *lanes[LANES];
static struct merge *merge;

static void create(void)
{
	for (size_t i = 0; i < LANES; i++)
		cr_assert_eq(lane_create(&lanes[i], 0), 0);
	cr_assert_eq(merge_create(&merge, lanes, LANES), 0);
}

static void destroy(void)
{
	merge_destroy(merge);
	for (size_t i = 0; i < LANES; i++)
		lane_destroy(lanes[i]);
}

TestSuite(merge, .init = create, .fini = destroy);

static void put(size_t lane, uint64_t time_ns, char name)
{
	cr_assert(lane_append(lanes[lane], time_ns, 8, (uint32_t)name, false));
	lane_publish(lanes[lane], 0);
}

/* The names of one round's records. */
static const char *round_up_to(uint64_t horizon_ns)
{
	static char names[32];
	const struct lane_entry **batch;
	size_t length = 0;

	merge_begin(merge, horizon_ns);
	for (size_t count; (count = merge_pull(merge, &batch, 2));)
		for (size_t i = 0; i < count; i++)
			names[length++] = (char)batch[i]->tag;
	names[length] = 0;
	return names;
}

Test(merge, only_records_below_the_horizon_are_released)
{
	put(0, 10, 'a');
	put(0, 30, 'c');
	put(2, 20, 'b');
	put(2, 40, 'd');
	cr_assert_str_eq(round_up_to(10), "");
	cr_assert_str_eq(round_up_to(30), "ab");
	cr_assert_str_eq(round_up_to(UINT64_MAX), "cd");
}

Test(merge, equal_times_go_by_lane_and_then_by_arrival)
{
	put(2, 5, 'e');
	put(1, 5, 'c');
	put(1, 5, 'd');
	put(0, 5, 'a');
	put(0, 5, 'b');
	cr_assert_str_eq(round_up_to(6), "abcde");
}

Test(merge, a_late_record_is_kept)
{
	put(0, 100, 'a');
	put(0, 1, 'b');
	put(1, 101, 'c');
	cr_assert_str_eq(round_up_to(200), "abc");
}

Test(merge, times_too_far_apart_for_one_key_stay_in_order)
{
	put(1, 1, 'a');
	put(0, UINT64_C(1) << 55, 'b');
	put(2, UINT64_C(1) << 63, 'c');
	put(1, UINT64_MAX - 1, 'd');
	cr_assert_str_eq(round_up_to(UINT64_MAX), "abcd");
}

Test(merge, bursts_gaps_and_floods_of_one_time_come_out_in_order_in_pulls_of_any_size)
{
	uint64_t dice = 1, time_ns = 0;

	for (size_t round = 0; round < 200; round++) {
		const size_t max = 1 + roll_below(&dice, round % 2 ? 9 : MERGE_MAX_ENTRIES);
		const uint32_t total = (uint32_t)roll_below(&dice, 9000);
		uint64_t gap_ns = 1;

		/* Each tag is its record's right place: at an equal time the lane's number never falls. */
		for (uint32_t tag = 0, lane = 0; tag < total; tag++) {
			gap_ns = roll_below(&dice, 700) ? gap_ns : UINT64_C(1) << roll_below(&dice, 4) * 13;

			const uint64_t step_ns = roll_below(&dice, gap_ns) + !tag;
			time_ns += step_ns;
			lane = step_ns ? (uint32_t)roll_below(&dice, LANES)
				       : lane + (lane + 1 < LANES && tag % 300 == 0);
			cr_assert(lane_append(lanes[lane], time_ns, 8, tag, true));
			lane_publish(lanes[lane], 0);
		}

		const struct lane_entry **batch;
		uint32_t next = 0, wrong = 0;
		merge_begin(merge, time_ns + 1);
		for (size_t count; (count = merge_pull(merge, &batch, max)); merge_release(merge))
			for (size_t i = 0; i < count; i++)
				wrong += batch[i]->tag != next++ || count > max;
		cr_assert(next == total && !wrong, "round %zu", round);
	}
}

/* Each window that reaches the flood is put back, which costs as much as a full pull. */
Test(merge, a_flood_ahead_does_not_make_every_pull_small)
{
	const uint64_t sparse = 3000, gap_ns = 3100;
	const struct lane_entry **batch;
	size_t pulls = 0, total = 0;

	for (size_t i = 0; i < MERGE_MAX_ENTRIES; i++)
		put(0, sparse * gap_ns, 'b');
	for (size_t i = 0; i < sparse; i++)
		put(1, i * gap_ns, 'a');
	merge_begin(merge, UINT64_MAX);
	for (size_t count; (count = merge_pull(merge, &batch, MERGE_MAX_ENTRIES)); pulls++)
		total += count;
	cr_assert_eq(total, sparse + MERGE_MAX_ENTRIES);
	cr_assert_lt(pulls, 200, "%zu pulls", pulls);
}

Test(merge, entries_keep_their_room_until_it_is_released)
{
	while (lane_append(lanes[1], 1, 4096, 0, false))
		continue;
	lane_publish(lanes[1], 2);

	const struct lane_entry **batch;
	merge_begin(merge, 2);
	cr_assert(lane_is_down_to_reserve(lanes[1]));
	while (merge_pull(merge, &batch, 16))
		continue;
	cr_assert(lane_is_down_to_reserve(lanes[1]));
	merge_release(merge);
	cr_assert_not(lane_is_down_to_reserve(lanes[1]));
}
