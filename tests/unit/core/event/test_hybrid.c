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

/* Opens each event on the first of its CPUs, and returns 0 or the first refusal. */
static int open_all(void)
{
	for (size_t i = 0; i < list->count; i++) {
		const struct event *event = &list->events[i];
		const struct event_site site = { .tid = -1,
						 .cpu = event->cpus ? cpu_set_next(event->cpus, 0) : 0,
						 .group_fd = event->leader == i ? -1 : 99,
						 .cgroup_fd = -1 };
		const int fd = event_open(list, i, &site, &err);

		if (fd < 0)
			return fd;
		close(fd);
	}
	return 0;
}

Test(hybrid, a_kind_of_core_that_lacks_a_cache_event_is_left_out)
{
	configure("L1-dcache-load-misses,{cycles,L1-dcache-load-misses}", (struct event_options){ 0 });
	cr_expect_str_eq(names(),
			 "cpu_core/L1-dcache-load-misses/ cpu_core/cycles/ cpu_core/L1-dcache-load-misses/ dummy:HG");
	cr_expect_eq(open_all(), 0, "%s", err.text);
	configure("cpu_atom/L1-dcache-load-misses/", (struct event_options){ 0 });
	expect_error(open_all(), ERROR_FAILED, "does not have that event");

	/* This kernel refuses to be told the PMU, so it says nothing about either. */
	machine.version = 510;
	parse("LLC-loads");
	cr_expect_eq(list->count, 2);
}

Test(hybrid, an_alias_in_cpu_goes_to_the_cores_that_have_it)
{
	parse("cpu/slots/");
	cr_expect_str_eq(names(), "cpu_core/slots/");
}

static void expect_second_to_sample(const char *text, const char *expected_names)
{
	const struct event *events = configure(text, (struct event_options){ .data = true });

	cr_assert_str_eq(names(), expected_names);
	for (size_t i = 0; i + 1 < list->count; i++) {
		cr_expect_eq(events[i].attr.sample_period != 0, i == 1, "%s", events[i].name);
		cr_expect(events[i].leader == 0 && (events[i].attr.read_format & PERF_FORMAT_GROUP));
		cr_expect_eq(events[i].attr.sample_type, events[1].attr.sample_type);
	}
	cr_expect_eq(open_all(), 0, "%s", err.text);
}

Test(hybrid, the_second_event_samples_behind_slots_and_mem_loads_aux)
{
	const char *topdown = "cpu_core/slots/ cpu_core/cycles/ cpu_core/topdown-retiring/ dummy:HG";

	expect_second_to_sample("{slots,cycles,topdown-retiring}:S", topdown);
	expect_second_to_sample("{cycles,slots,topdown-retiring}:S", topdown);
	expect_second_to_sample("{cycles:S,topdown-retiring,slots}",
				"cpu_core/slots/ cpu_core/cycles/S cpu_core/topdown-retiring/ dummy:HG");
	expect_second_to_sample("{mem-loads-aux,mem-loads}:S", "cpu_core/mem-loads-aux/ cpu_core/mem-loads/ dummy:HG");
	cr_expect(configure("{slots,cycles}:S", (struct event_options){ 0 })->attr.freq);
}

Test(hybrid, x_keeps_the_order_of_a_group)
{
	configure("{cycles,slots,topdown-retiring}:SX", (struct event_options){ 0 });
	cr_expect_str_eq(list->events[0].name, "cpu_core/cycles/");
	expect_error(open_all(), ERROR_FAILED, "write '{slots,cycles,topdown-retiring}:S'");
}

Test(hybrid, the_remedy_for_mem_loads_alone_works)
{
	configure("cpu_core/mem-loads,ldlat=30/P", (struct event_options){ .data = true });
	expect_error(open_all(), ERROR_FAILED, "write '{mem-loads-aux,mem-loads/ldlat=30/}:P'");
	configure("{mem-loads-aux,mem-loads/ldlat=30/}:P", (struct event_options){ .data = true });
	cr_expect_eq(open_all(), 0, "%s", err.text);
	cr_expect_eq(list->events[1].attr.config1, 30);
}

Test(hybrid, cgroups_go_to_events_as_typed)
{
	const struct event *events = parse("cycles,slots,{instructions,cs}");
	const char *expected = "aabcdcd";

	cr_assert_eq(event_list_set_cgroups(list, "a,b,c,d", &err), 0, "%s", err.text);
	cr_assert_eq(list->count, strlen(expected));
	for (size_t i = 0; i < list->count; i++)
		cr_expect_eq(events[i].cgroup[0], expected[i]);
	expect_error(event_list_set_cgroups(list, "e", &err), ERROR_USAGE, "more cgroups");
}

Test(hybrid, a_cpu_term_picks_the_kind_of_core)
{
	const struct event *events = parse("cycles/cpu=5/,{cycles,cs/cpu=3-4/}");

	cr_assert_str_eq(names(), "cpu_atom/cycles,cpu=5/ cpu_core/cycles/ cs/cpu=3-4/ cpu_atom/cycles/ cs/cpu=3-4/");
	cr_expect(events[0].cpus->words[0] == 0x20 && events[1].cpus->words[0] == 8 &&
		  events[4].cpus->words[0] == 0x10);
	expect_refused("cpu_core/cycles,cpu=5/", "none of the online CPUs");
}

static void set_online(const char *all, const char *atoms)
{
	event_machine_write(&machine, "sys/devices/system/cpu/online", all);
	event_machine_write(&machine, "sys/bus/event_source/devices/cpu_atom/cpus", atoms);
}

Test(hybrid, a_cpu_that_comes_online_joins_the_events_of_its_kind)
{
	set_online("0-5", "4-5");

	const struct event *events = configure("{cycles,cs},cycles/cpu=4,cpu=7/", (struct event_options){ 0 });

	cr_expect(event_may_gain_cpu(&events[3], 6) && !event_may_gain_cpu(&events[4], 6));
	set_online("0-3,5-7", "5-7");
	cr_assert_eq(event_list_refresh_cpus(list, &err), 0, "%s", err.text);
	for (uint32_t i = 0; i < 4; i++)
		expect_cpus_from(&events[i], i / 2 * 4);
	cr_expect(events[4].cpus->words[0] == 0x90 && !events[5].cpus);
}

Test(hybrid, a_kind_of_core_that_is_all_offline_gets_its_event_later)
{
	set_online("0-3", "");

	const struct event *events = configure(NULL, (struct event_options){ 0 });
	const struct perf_event_attr described = events[1].attr;

	cr_assert_str_eq(names(), "cpu_core/cycles/ cpu_atom/cycles/ dummy:HG");
	set_online("0-7", "4-7");
	cr_assert_eq(event_list_refresh_cpus(list, &err), 0, "%s", err.text);
	expect_cpus_from(&events[1], 4);
	machine.most_precise = 2;
	cr_expect_eq(open_all(), 0, "%s", err.text);
	cr_expect_arr_eq(&events[1].attr, &described, sizeof(described));

	/* With every CPU online, the firmware has switched that kind off. */
	set_online("0-7", "");
	cr_expect_str_eq(parse("cycles")->name, "cycles");
}

Test(hybrid, a_topdown_group_without_slots_gets_one)
{
	expect_second_to_sample("{cycles,topdown-retiring}:S",
				"cpu_core/slots/ cpu_core/cycles/ cpu_core/topdown-retiring/ dummy:HG");
	expect_second_to_sample("{cycles:SD,topdown-retiring:u}:X",
				"cpu_core/slots/ cpu_core/cycles/SD cpu_core/topdown-retiring/u dummy:HG");

	const struct event *slots = list->events;

	cr_expect(slots->attr.config == 0x400 && slots->attr.exclude_kernel);
	cr_expect(slots->attr.pinned && !slots[1].attr.pinned);
	expect_cpus_from(slots, 0);

	parse("{cycles,topdown-retiring},cs");
	cr_assert_eq(event_list_set_cgroups(list, "a,a,b", &err), 0, "%s", err.text);
	cr_expect(list->events[0].cgroup[0] == 'a' && list->events[3].cgroup[0] == 'b');
}

static int refuse_r11_in_a_group(const struct perf_event_attr *attr, const struct event_site *site)
{
	return attr->config == 0x11 && site->group_fd >= 0 ? -EINVAL : 0;
}

Test(hybrid, a_weak_group_keeps_what_topdown_needs)
{
	machine.veto = refuse_r11_in_a_group;

	const struct event *events = configure("{slots,cycles,r11,topdown-retiring}:SW", (struct event_options){ 0 });

	cr_assert_str_eq(names(), "cpu_core/slots/ cpu_core/cycles/ cpu_core/topdown-retiring/ cpu_core/r11/ dummy:HG");
	cr_expect(events[2].leader == 0 && events[3].leader == 3);
	cr_expect_eq(open_all(), 0, "%s", err.text);
}

Test(hybrid, only_a_kind_of_core_that_can_reloads_counters)
{
	event_machine_write(&machine, "sys/bus/event_source/devices/cpu_atom/format/acr_mask", "config2:0-63");

	const struct event *events =
		configure("{instructions,cycles/period=1000,ratio-to-prev=0.5/}", (struct event_options){ 0 });

	cr_expect(events[0].attr.sample_period == 2000 && events[0].attr.config2 == 0);
	cr_expect(events[2].attr.sample_period == 2000 && events[2].attr.config2 == 2 && events[3].attr.config2 == 3);
	expect_note(&machine.warnings, "cannot reload counters");
}
