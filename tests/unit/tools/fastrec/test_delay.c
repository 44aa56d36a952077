#include "base/time/clock.h"
#include "fastrec/run/delay.h"

#include <criterion/criterion.h>

static struct delay start(struct window *windows, size_t count)
{
	struct delay delay;

	delay_start(&delay, &(struct buf){ .data = (uint8_t *)windows, .size = count * sizeof(*windows) }, 1000);
	return delay;
}

Test(delay, a_plain_delay_enables_once)
{
	struct window window = { 50, TIME_NEVER };
	struct delay delay = start(&window, 1);

	cr_expect_eq(delay_take(&delay, 1049), DELAY_NOTHING);
	cr_expect_eq(delay_take(&delay, 1050), DELAY_ENABLE);
	cr_expect_eq(delay_deadline_ns(&delay), TIME_NEVER);
}

Test(delay, a_late_step_does_not_shift_the_next)
{
	struct window windows[] = { { 0, 20 }, { 30, 40 } };
	struct delay delay = start(windows, 2);

	cr_expect_eq(delay_deadline_ns(&delay), 1020);
	cr_expect_eq(delay_take(&delay, 1035), DELAY_DISABLE);
	cr_expect_eq(delay_take(&delay, 1035), DELAY_ENABLE);
	cr_expect_eq(delay_take(&delay, 1035), DELAY_NOTHING);
	cr_expect_eq(delay_take(&delay, 1040), DELAY_FINISH);
	cr_expect_eq(delay_deadline_ns(&delay), TIME_NEVER);
}
