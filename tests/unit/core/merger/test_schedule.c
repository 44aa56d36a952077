#include "core/merger/schedule.h"

#include <criterion/criterion.h>

#define START_NS 1000

static struct schedule schedule;

static void start_with_period(uint64_t period_ns)
{
	schedule_init(&schedule, period_ns);
	schedule_order_start(&schedule, START_NS);
	schedule_refresh(&schedule);
	cr_assert_eq(schedule_next_cut(&schedule), TIME_NEVER);
	schedule_order_release(&schedule);
	schedule_refresh(&schedule);
	cr_assert_eq(schedule_next_cut(&schedule), START_NS);
	schedule_cut_made(&schedule, START_NS + 7);
}

static uint64_t cut(uint64_t lag_ns)
{
	const uint64_t cut_ns = schedule_next_cut(&schedule);

	schedule_cut_made(&schedule, cut_ns + lag_ns);
	return cut_ns;
}

Test(schedule, the_timer_keeps_its_phase_through_lag_requests_and_gaps)
{
	start_with_period(100);
	schedule_order_rotation(&schedule, 1150);
	schedule_refresh(&schedule);
	cr_assert_eq(cut(30), 1100);
	cr_assert_eq(cut(0), 1150);
	cr_assert_eq(cut(520), 1200);
	cr_assert_eq(cut(0), 1800);
}

Test(schedule, nothing_is_planned_after_the_stop)
{
	start_with_period(100);
	schedule_order_rotation(&schedule, 1040);
	schedule_order_stop(&schedule, 1050);
	schedule_order_rotation(&schedule, 1060);
	schedule_refresh(&schedule);
	cr_assert_eq(cut(0), 1040);
	cr_assert_eq(schedule_next_cut(&schedule), TIME_NEVER);
}

Test(schedule, close_trigger_hits_make_one_cut_just_after_the_first)
{
	start_with_period(0);
	schedule_note_trigger(&schedule, 2000);
	cr_assert_eq(cut(0), 2001);
	schedule_note_trigger(&schedule, 1999 + TRIGGER_QUIET_NS);
	cr_assert_eq(schedule_next_cut(&schedule), TIME_NEVER);
	schedule_note_trigger(&schedule, 2000 + TRIGGER_QUIET_NS);
	cr_assert_eq(cut(0), 2001 + TRIGGER_QUIET_NS);
}
