#include "base/clock.h"
#include "fastrec/run/schedule.h"

#include <criterion/criterion.h>

static struct schedule start(struct window *windows, size_t count)
{
	struct schedule schedule;

	schedule_start(&schedule, &(struct buf){ .data = (uint8_t *)windows, .size = count * sizeof(*windows) }, 1000);
	return schedule;
}

Test(schedule, a_plain_delay_enables_once)
{
	struct window window = { 50, TIME_NEVER };
	struct schedule schedule = start(&window, 1);

	cr_expect_eq(schedule_take(&schedule, 1049), SCHEDULE_NOTHING);
	cr_expect_eq(schedule_take(&schedule, 1050), SCHEDULE_ENABLE);
	cr_expect_eq(schedule_deadline_ns(&schedule), TIME_NEVER);
}

Test(schedule, a_late_step_does_not_shift_the_next)
{
	struct window windows[] = { { 0, 20 }, { 30, 40 } };
	struct schedule schedule = start(windows, 2);

	cr_expect_eq(schedule_deadline_ns(&schedule), 1020);
	cr_expect_eq(schedule_take(&schedule, 1035), SCHEDULE_DISABLE);
	cr_expect_eq(schedule_take(&schedule, 1035), SCHEDULE_ENABLE);
	cr_expect_eq(schedule_take(&schedule, 1035), SCHEDULE_NOTHING);
	cr_expect_eq(schedule_take(&schedule, 1040), SCHEDULE_FINISH);
	cr_expect_eq(schedule_deadline_ns(&schedule), TIME_NEVER);
}
