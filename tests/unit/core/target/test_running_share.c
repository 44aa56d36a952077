#include "core/target/running_share.h"

#include <criterion/criterion.h>

#define ON(enabled_ms, running_ms)                                     \
	{                                                              \
		(enabled_ms) * NS_PER_MS, (running_ms)*NS_PER_MS, true \
	}
#define CPUS(...) ((const struct event_times[2]){ __VA_ARGS__ })

/* The tasks ran for 300 ms on one CPU and 700 on the other. */
static const struct event_times tracking[] = { ON(1000, 300), ON(1000, 700) };

static void expect_share(const struct event_times *event, bool on_tasks, double share)
{
	cr_expect_float_eq(running_share_of(event, tracking, 2, on_tasks), share, 1e-9);
}

Test(running_share, an_event_on_cpus_could_have_run_all_the_time_on_each)
{
	expect_share(CPUS(ON(1000, 1000), ON(1000, 1000)), false, 1);
	expect_share(CPUS(ON(1000, 1000), ON(1000, 0)), false, 0.5);
	expect_share(CPUS(ON(1000, 250)), false, 0.25);
}

Test(running_share, an_event_on_tasks_could_have_run_on_one_cpu_at_a_time)
{
	expect_share(CPUS(ON(1000, 300), ON(1000, 700)), true, 1);
	expect_share(CPUS(ON(400, 100), ON(400, 100)), true, 0.5);
	expect_share(CPUS(ON(1000, 0), ON(1000, 0)), true, 0);
}

Test(running_share, one_kind_of_core_is_held_to_the_time_spent_there)
{
	expect_share(CPUS(ON(1000, 300)), true, 1);
	expect_share(CPUS(ON(1000, 150)), true, 0.5);
}

Test(running_share, what_the_times_do_not_tell_is_not_guessed)
{
	expect_share(CPUS(ON(500, 10)), true, -1);
	expect_share(CPUS(ON(1, 0), ON(1, 0)), false, -1);
}
