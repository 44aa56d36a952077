#include "core/merge/rotation.h"

#include <criterion/criterion.h>

#define START_NS 1000

static struct rotation rotation;

static void start_with_period(uint64_t period_ns)
{
	rotation_init(&rotation, period_ns);
	rotation_order_start(&rotation, START_NS);
	rotation_refresh(&rotation);
	cr_assert_eq(rotation_next_cut(&rotation), TIME_NEVER);
	rotation_order_release(&rotation);
	rotation_refresh(&rotation);
	cr_assert_eq(rotation_next_cut(&rotation), START_NS);
	rotation_cut_made(&rotation, START_NS + 7);
}

static uint64_t cut(uint64_t lag_ns)
{
	const uint64_t cut_ns = rotation_next_cut(&rotation);

	rotation_cut_made(&rotation, cut_ns + lag_ns);
	return cut_ns;
}

Test(rotation, the_timer_keeps_its_phase_through_lag_requests_and_gaps)
{
	start_with_period(100);
	rotation_order_rotation(&rotation, 1150);
	rotation_refresh(&rotation);
	cr_assert_eq(cut(30), 1100);
	cr_assert_eq(cut(0), 1150);
	cr_assert_eq(cut(520), 1200);
	cr_assert_eq(cut(0), 1800);
}

Test(rotation, nothing_is_planned_after_the_stop)
{
	start_with_period(100);
	rotation_order_rotation(&rotation, 1040);
	rotation_order_stop(&rotation, 1050);
	rotation_order_rotation(&rotation, 1060);
	rotation_refresh(&rotation);
	cr_assert_eq(cut(0), 1040);
	cr_assert_eq(rotation_next_cut(&rotation), TIME_NEVER);
}

Test(rotation, close_trigger_hits_make_one_cut_just_after_the_first)
{
	start_with_period(0);
	rotation_note_trigger(&rotation, 2000);
	cr_assert_eq(cut(0), 2001);
	rotation_note_trigger(&rotation, 1999 + TRIGGER_QUIET_NS);
	cr_assert_eq(rotation_next_cut(&rotation), TIME_NEVER);
	rotation_note_trigger(&rotation, 2000 + TRIGGER_QUIET_NS);
	cr_assert_eq(cut(0), 2001 + TRIGGER_QUIET_NS);
}
