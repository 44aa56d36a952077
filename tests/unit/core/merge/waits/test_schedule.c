#include "core/merge/waits/schedule.h"

#include <criterion/criterion.h>

static struct wait_schedule *schedule;

static void create(void)
{
	cr_assert_eq(wait_schedule_create(&schedule, 2), 0);
}

static void destroy(void)
{
	wait_schedule_destroy(schedule);
}

TestSuite(wait_schedule, .init = create, .fini = destroy);

static void expect_step(enum waits_step step, uint64_t time_ns)
{
	cr_assert_eq(wait_schedule_next_ns(schedule), time_ns);
	cr_assert_eq(wait_schedule_take(schedule), step);
}

Test(wait_schedule, orders_and_gaps_come_in_the_order_of_their_times)
{
	cr_assert_eq(wait_schedule_order(schedule, WAITS_PAUSE, 10), 0);
	cr_assert_not(wait_schedule_refresh(schedule));
	cr_assert_eq(wait_schedule_order(schedule, WAITS_RESUME, 30), 0);
	wait_schedule_order_gap(schedule, 20);
	wait_schedule_order_end(schedule, 40);
	cr_assert(wait_schedule_refresh(schedule));
	expect_step(WAITS_PAUSE, 10);
	expect_step(WAITS_GAP_BEGINS, 20);
	expect_step(WAITS_GAP_ENDS, 20);
	expect_step(WAITS_RESUME, 30);
	expect_step(WAITS_PAUSE, 40);
	cr_assert(!wait_schedule_refresh(schedule) && wait_schedule_next_ns(schedule) == TIME_NEVER);
}

Test(wait_schedule, a_gap_lasts_until_every_ring_has_room)
{
	struct gap_report *first = wait_schedule_gaps(schedule, 0), *second = wait_schedule_gaps(schedule, 1);

	gap_begin(first, 20);
	gap_end(first, 30);
	gap_begin(first, 40);
	gap_begin(second, 25);
	gap_end(second, 50);
	cr_assert_not(wait_schedule_refresh(schedule));
	expect_step(WAITS_GAP_BEGINS, 20);
	cr_assert_eq(wait_schedule_next_ns(schedule), TIME_NEVER);
	gap_end(first, 60);
	cr_assert(wait_schedule_refresh(schedule));
	expect_step(WAITS_GAP_ENDS, 60);
	cr_assert(!wait_schedule_refresh(schedule) && wait_schedule_next_ns(schedule) == TIME_NEVER);
}
