#include "io/format/sample.h"
#include "unit/core/event/fixture.h"

#include <unistd.h>

#define OPTIONS(...) ((struct event_options){ .clock = CLOCK_MONOTONIC, __VA_ARGS__ })

TestSuite(groups, .init = start_uniform, .fini = finish);

static int refuse_r11_in_a_group(const struct perf_event_attr *attr, const struct event_site *site)
{
	return attr->config == 0x11 && site->group_fd >= 0 ? -EINVAL : 0;
}

Test(groups, a_weak_group_that_fits_is_an_ordinary_one)
{
	const struct event *events = configure("{cycles,r11}:S,{cycles,r11}:SW", OPTIONS());

	cr_expect_eq(events[3].leader, 2);
	for (size_t i = 0; i < 2; i++)
		cr_expect_arr_eq(&events[i].attr, &events[i + 2].attr, sizeof(events->attr));
	cr_expect_eq(machine.warnings.size, 0);
}

Test(groups, the_members_of_a_weak_group_that_does_not_fit_are_as_if_alone)
{
	machine.veto = refuse_r11_in_a_group;
	event_machine_drop_privilege(&machine, 2);

	const struct event *events =
		configure("{cycles,r10,r11}:uSW,cycles:uS,r10:uS,r11:uS", OPTIONS(.launched = true));

	for (size_t i = 0; i < 3; i++) {
		cr_expect_eq(events[i].leader, i);
		cr_expect_arr_eq(&events[i].attr, &events[i + 3].attr, sizeof(events->attr));
	}
	expect_note(&machine.warnings, "the weak group of 'cycles' does not fit");
	cr_expect_eq(configure("{cycles,r11}:W", OPTIONS())[1].leader, 1, "the trial takes the fallbacks too");
	cr_expect_eq(configure("{cycles,r11}", OPTIONS())[1].leader, 0);
	cr_expect_eq(configure("{cycles,r10:W,r11}", OPTIONS())[1].leader, 0);
}

Test(groups, the_trial_of_a_weak_group_leaves_no_trace_on_an_old_kernel)
{
	machine.version = 504;

	const struct event *events = configure("cs,{cycles,r11}:W", OPTIONS(.build_id_mmap = true));
	const struct event_site site = { .tid = 1, .group_fd = -1, .cgroup_fd = -1 };

	cr_expect(events[2].leader == 1 && (events[0].attr.read_format & READ_FORMAT_LOST));
	cr_expect_eq(machine.details.size, 0);
	cr_assert_eq(close(event_open(list, 0, &site, &err)), 0, "%s", err.text);
	cr_expect(!events[3].attr.build_id && !(events[2].attr.read_format & READ_FORMAT_LOST));
}

Test(groups, retire_latency_adds_the_weight_and_does_not_lead)
{
	const uint64_t weights = PERF_SAMPLE_WEIGHT | PERF_SAMPLE_WEIGHT_STRUCT;
	const struct event *events = configure("{r1:RD,r2,r3:R,r4}", OPTIONS());

	cr_assert_str_eq(names(), "r2 r4 r1:RD r3:R dummy:HG");
	cr_expect(events[0].attr.pinned && !events[2].attr.pinned);
	cr_expect(!(events[0].attr.sample_type & weights) && (events[2].attr.sample_type & weights));
	parse("{r1:R,r2}:X");
	cr_expect_str_eq(names(), "r1:R r2");
}

/* The figures are those of perf 7.2, given such a PMU through SYSFS_PATH. */
Test(groups, a_ratio_sets_both_periods_and_masks)
{
	const struct {
		const char *text;
		uint64_t count, first, second;
	} cases[] = {
		{ "{r1,r2/period=1000,ratio-to-prev=0.5/}", 0, 2000, 1000 },
		{ "{r1/period=1000/,r2/ratio-to-prev=0.5/}", 0, 1000, 500 },
		{ "{r1,r2/period=1000,ratio-to-prev=0.5/}", 300, 300, 150 },
	};

	event_machine_write(&machine, "sys/bus/event_source/devices/cpu/format/acr_mask", "config2:0-63");
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		const struct event *events = configure(cases[i].text, OPTIONS(.period = cases[i].count));

		cr_expect(events[0].attr.sample_period == cases[i].first && !events[0].attr.freq, "%zu", i);
		cr_expect(events[1].attr.sample_period == cases[i].second && !events[1].attr.freq, "%zu", i);
		cr_expect(events[0].attr.config2 == 2 && events[1].attr.config2 == 3);
		cr_expect_not((events[0].attr.sample_type | events[1].attr.sample_type) & PERF_SAMPLE_PERIOD);
	}
	cr_expect_eq(machine.warnings.size, 0);
	cr_expect_eq(configure("{r1,r2,r3/ratio-to-prev=2/}", OPTIONS(.period = 5))[2].attr.config2, 6);
	cr_expect_eq(configure("{r1,r2/ratio-to-prev=2/,r3/ratio-to-prev=2/}", OPTIONS(.period = 5))[2].attr.config2,
		     0);
	expect_note(&machine.warnings, "has an acr_mask already");
}

Test(groups, a_ratio_that_cannot_work_is_refused)
{
	const char *cases[][2] = {
		{ "r1/period=9,ratio-to-prev=2/", "two hardware events" },
		{ "{cs,r1/period=9,ratio-to-prev=2/}", "two hardware events" },
		{ "{r1,r2/ratio-to-prev=2/}", "needs a period" },
		{ "{r1,r2/period=1,ratio-to-prev=2/}", "below 1" },
		{ "{r1/period=9/,r2/ratio-to-prev=1e30/}", "too large" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		parse(cases[i][0]);
		expect_error(event_list_configure(list, &OPTIONS(), &err), ERROR_BAD_VALUE, cases[i][1]);
	}
}

Test(groups, a_member_may_count_on_the_branches_of_another)
{
	const char *text = "{r1/branch_type=any/,r2/branch_type=counter/}:S";
	const struct event *events = configure(text, OPTIONS());

	cr_expect_eq(events[0].attr.branch_sample_type, PERF_SAMPLE_BRANCH_ANY);
	cr_expect_eq(events[1].attr.branch_sample_type, BRANCH_COUNTERS);
	cr_expect_eq(events[2].attr.branch_sample_type, PERF_SAMPLE_BRANCH_ANY);

	/* The stack dump lies behind the counters. */
	events = configure(text, OPTIONS(.call_graph = CALL_GRAPH_DWARF));
	cr_expect_eq(events[0].attr.branch_sample_type, PERF_SAMPLE_BRANCH_ANY | BRANCH_COUNTERS);
}
