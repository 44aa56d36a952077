#include "unit/core/event/fixture.h"

#include <unistd.h>

TestSuite(hybrid, .init = start_hybrid, .fini = finish);

static void expect_cpus_from(const struct event *event, uint32_t first)
{
	cr_assert_not_null(event->cpus, "%s", event->name);
	cr_expect(cpu_set_next(event->cpus, 0) == first && cpu_set_count(event->cpus) == 4, "%s", event->name);
}

Test(hybrid, generic_events_open_on_each_kind_of_core)
{
	const struct event *events = parse("instructions:u,LLC-loads/period=9/,r1a8,cs");

	cr_assert_str_eq(names(), "cpu_core/instructions/u cpu_atom/instructions/u cpu_core/LLC-loads,period=9/ "
				  "cpu_atom/LLC-loads,period=9/ cpu_core/r1a8/ cpu_atom/r1a8/ cs");
	cr_expect(events[0].attr.config == 0x400000001 && events[1].attr.config == 0x800000001);
	cr_expect(events[3].attr.type == PERF_TYPE_HW_CACHE && events[3].attr.config == 0x800000002);
	cr_expect(events[4].attr.type == 4 && events[5].attr.type == 8 && events[5].attr.config == 0x1a8);
	cr_expect(events[1].attr.exclude_kernel && events[3].details->overrides.period == 9);
	for (uint32_t i = 0; i < 6; i++)
		expect_cpus_from(&events[i], i % 2 * 4);
	cr_expect_null(events[6].cpus);
}

Test(hybrid, the_default_event_covers_both)
{
	const struct event *events = configure(NULL, (struct event_options){ 0 });

	cr_assert_str_eq(names(), "cpu_core/cycles/ cpu_atom/cycles/ dummy:HG");
	cr_expect(events[0].attr.precise_ip == 3 && events[1].attr.precise_ip == 3);
	cr_expect_null(events[2].cpus);
}

Test(hybrid, a_named_core_is_the_only_one)
{
	const struct event *event = parse("cpu_atom/cycles/");

	cr_expect(list->count == 1 && event->attr.type == PERF_TYPE_HARDWARE && event->attr.config == 0x800000000);
	expect_cpus_from(event, 4);
}

Test(hybrid, aliases_and_cpu_go_to_the_cores_that_have_them)
{
	parse("mem-loads,slots,cpu/event=1/u");
	cr_expect_str_eq(names(), "cpu_core/mem-loads/ cpu_atom/mem-loads/ cpu_core/slots/ cpu_core/event=1/u "
				  "cpu_atom/event=1/u");
}

Test(hybrid, a_group_is_repeated_whole)
{
	const struct event *events = parse("{cycles,cs}:S");

	cr_assert_str_eq(names(), "cpu_core/cycles/ cs cpu_atom/cycles/ cs");
	cr_expect(events[1].leader == 0 && events[2].leader == 2 && events[3].leader == 2);
	expect_cpus_from(&events[1], 0);
	expect_cpus_from(&events[3], 4);
}

Test(hybrid, a_group_stays_on_one_kind_of_core)
{
	parse("{slots,cycles},{cycles,cpu_atom/event=1/}");
	cr_expect_str_eq(names(), "cpu_core/slots/ cpu_core/cycles/ cpu_atom/cycles/ cpu_atom/event=1/");
	expect_refused("{cpu_core/event=1/,cpu_atom/event=1/}", "different CPUs");
}

Test(hybrid, an_old_kernel_picks_the_pmu_by_cpu)
{
	const struct event *events = configure(NULL, (struct event_options){ 0 });
	const struct event_site site = { .tid = -1, .cpu = 4, .group_fd = -1, .cgroup_fd = -1 };

	machine.version = 510;
	cr_assert_eq(close(event_open(list, 1, &site, &err)), 0, "%s", err.text);
	cr_expect(events[1].attr.type == PERF_TYPE_HARDWARE && events[1].attr.config == 0);
	cr_expect_eq(events[1].attr.precise_ip, 3);
}
