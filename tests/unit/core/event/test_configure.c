#include "base/arch.h"
#include "core/event/kernel/attr.h"
#include "core/event/kernel/flags.h"
#include "unit/core/event/fixture.h"

#define BASE_FIELDS (PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME)
#define OPTIONS(...) ((struct event_options){ .clock = CLOCK_MONOTONIC, __VA_ARGS__ })

TestSuite(configure, .init = start_uniform, .fini = finish);

Test(configure, tracking_follows_sampling_and_triggers_come_last)
{
	parse(NULL);
	cr_assert_eq(event_list_parse(list, "{probe:up,faults/period=5/}", EVENT_TRIGGER, &err), 0);
	cr_assert_eq(event_list_parse(list, "{cycles,cs}", EVENT_SAMPLING, &err), 0);
	cr_assert_eq(event_list_configure(
			     list, &OPTIONS(.overwrite = true, .period = 77, .launched = true, .delayed = true), &err),
		     0);
	cr_assert_str_eq(names(), "cycles cs dummy:HG probe:up faults/period=5/");

	const struct event *events = list->events;

	cr_expect(events[1].leader == 0 && events[2].leader == 2 && events[3].leader == 3 && events[4].leader == 3);
	cr_expect(events[3].attr.sample_period == 1 && events[4].attr.sample_period == 5);
	cr_expect_eq(events[3].attr.wakeup_events, 1);
	for (size_t i = 0; i < list->count; i++) {
		const struct perf_event_attr *attr = &events[i].attr;

		cr_expect_eq(attr->sample_type, BASE_FIELDS);
		cr_expect(attr->sample_id_all && attr->use_clockid && attr->clockid == CLOCK_MONOTONIC);
		cr_expect_eq(attr->write_backward, i < 2);
		cr_expect_eq(attr->disabled, events[i].leader == i);
		cr_expect_eq(attr->enable_on_exec, i == 2 || i == 3);
		cr_expect_eq(attr->mmap2, i == 2);
	}
}

Test(configure, a_trigger_alone_leaves_the_default_event)
{
	parse(NULL);
	cr_assert_eq(event_list_parse(list, "cs", EVENT_TRIGGER, &err), 0);
	cr_assert_eq(event_list_configure(list, &OPTIONS(), &err), 0);
	cr_expect_str_eq(names(), "cycles dummy:HG cs");
}

Test(configure, one_event_with_cpu_gives_it_to_all)
{
	const struct event *events = configure("cs,sched:sched_switch", OPTIONS());

	for (size_t i = 0; i < list->count; i++)
		cr_expect(events[i].attr.sample_type & PERF_SAMPLE_CPU);
}

Test(configure, tracking_carries_only_what_it_needs)
{
	const struct event *events = configure(
		"cs/inherit/", OPTIONS(.call_graph = CALL_GRAPH_DWARF, .branch_type = PERF_SAMPLE_BRANCH_ANY,
				       .weight = true, .no_inherit = true, .all_kernel = true, .switch_events = true));
	const struct perf_event_attr opened = attr_for_kernel(&events[1], &events[1].attr), *attr = &opened;

	cr_expect_eq(attr->sample_type, BASE_FIELDS);
	cr_expect(!attr->branch_sample_type && !attr->sample_stack_user && !attr->exclude_user && !attr->build_id);
	cr_expect(attr->mmap_data && attr->context_switch && attr->bpf_event && attr->inherit);
	cr_expect(!events[0].attr.context_switch && !events[0].attr.mmap_data);
}

Test(configure, tracking_lists_the_fields_of_every_event)
{
	const struct event *events = configure("cycles/branch_type=any/,cs/call-graph=dwarf/,probe:up,faults:S",
					       OPTIONS(.interrupt_regs = 1));

	for (size_t i = 0; i < 4; i++)
		cr_expect_eq(events[i].attr.sample_type & ~events[4].attr.sample_type, i == 3 ? PERF_SAMPLE_READ : 0);
}

Test(configure, data_mappings_and_sources_can_be_chosen_apart)
{
	const struct event *events = configure("cs", OPTIONS(.data_source = true));

	cr_expect_eq(events[0].attr.sample_type, BASE_FIELDS | PERF_SAMPLE_PERIOD | PERF_SAMPLE_DATA_SRC);
	cr_expect_not(events[1].attr.mmap_data);
	cr_expect(configure("cs", OPTIONS(.with_data_maps = true))[1].attr.mmap_data);
	cr_expect_not(configure("cs", OPTIONS(.data = true, .without_data_maps = true))[1].attr.mmap_data);
}

Test(configure, without_samples_only_an_own_rate_is_kept)
{
	const struct event *events = configure("cs,probe:up,paced,cs/period=5/", OPTIONS(.no_samples = true));

	for (size_t i = 0; i < 4; i++)
		cr_expect_eq(events[i].attr.sample_period, i == 3 ? 5 : 0);
}

Test(configure, deferred_frames_are_written_by_the_tracking_event_alone)
{
	const uint64_t both = ATTR_DEFER_CALLCHAIN | ATTR_DEFER_OUTPUT;
	const struct event *events = configure("cs,faults,cs/call-graph=no/,cs/call-graph=dwarf/,cs/overwrite/",
					       OPTIONS(.call_graph = CALL_GRAPH_FP, .defer_user_frames = true));

	for (size_t i = 0; i < 5; i++)
		cr_expect_eq(attr_flags(&events[i].attr) & both, i < 2 ? ATTR_DEFER_CALLCHAIN : 0);
	cr_expect_eq(attr_flags(&events[5].attr) & both, ATTR_DEFER_OUTPUT);
	cr_expect_eq(attr_flags(&(struct perf_event_attr){ .build_id = 1 }), ATTR_FLAG(34));
}

static bool may_batch(const char *text, struct event_options options)
{
	configure(text, options);
	return event_list_may_batch_samples(list);
}

Test(configure, large_pebs_needs_precision_a_period_simple_fields_and_the_kernels_clock)
{
	cr_expect(may_batch("cs,cycles:pp", OPTIONS(.kernel_clock = true, .period = 9, .data = true)));
	cr_expect_not(may_batch("cycles:pp", OPTIONS(.period = 9)));
	cr_expect_not(may_batch("cycles:pp", OPTIONS(.kernel_clock = true)));
	cr_expect_not(may_batch("cycles,cpu-clock:pp", OPTIONS(.kernel_clock = true, .period = 9)));
	cr_expect_not(may_batch("cycles/period=9,call-graph=fp/pp", OPTIONS(.kernel_clock = true)));
	cr_expect_not(may_batch("cycles:pp", OPTIONS(.kernel_clock = true, .period = 9, .no_buffering = true)));
}

Test(configure, topdown_codes_mean_nothing_on_other_processors)
{
	const struct event *events = configure("{r8000,r400}:S,{r8203,cycles}:S", OPTIONS());

	cr_expect(events[0].attr.config == 0x8000 && events[0].attr.freq && events[2].attr.freq);
}

Test(configure, own_rates_beat_options_which_beat_an_aliass)
{
	const struct event *events = configure("paced,cpu/period=7,paced/,cs/freq=50/,cs", OPTIONS(.period = 1000));

	cr_expect(events[0].attr.sample_period == 1000 && events[1].attr.sample_period == 7);
	cr_expect(events[2].attr.freq && events[2].attr.sample_freq == 50 && !events[3].attr.freq);
	cr_expect_eq(configure("paced", OPTIONS())->attr.sample_period, 20011);
}

Test(configure, an_event_with_a_rate_of_0_only_counts)
{
	const struct event *events =
		configure("cs/period=0/,probe:up/freq=0/,cs/period=0,period=7/", OPTIONS(.frequency = 99));

	cr_expect(!events[0].attr.sample_period && !events[1].attr.sample_period);
	cr_expect_eq(events[2].attr.sample_period, 7);
}

Test(configure, a_tracepoints_own_period_takes_effect)
{
	cr_expect_not(configure("probe:up/period=10/", OPTIONS())->attr.sample_type & PERF_SAMPLE_PERIOD);
}

Test(configure, frequencies_stay_within_the_kernels_limit)
{
	cr_expect_eq(configure("cs", OPTIONS(.frequency = UINT64_MAX, .strict_frequency = true))->attr.sample_freq,
		     50000);
	cr_expect_eq(configure("cs", OPTIONS(.frequency = 50000))->attr.sample_freq, 50000);
	cr_expect_eq(machine.warnings.size, 0);
	cr_expect_eq(configure("cs", OPTIONS(.frequency = 50001))->attr.sample_freq, 50000);
	expect_note(&machine.warnings, "instead of 50001 Hz");
	cr_expect_eq(configure("cs/freq=60000/", OPTIONS())->attr.sample_freq, 50000);
	expect_note(&machine.warnings, "'cs/freq=60000/' samples at 50000 Hz");
	event_machine_write(&machine, "proc/sys/kernel/perf_event_max_sample_rate", "1000");
	cr_expect_eq(configure("cs", OPTIONS())->attr.sample_freq, 1000);
	expect_note(&machine.warnings, "'cs' samples at 1000 Hz");
}

static int try_options(const char *text, struct event_options options)
{
	parse(text);
	return event_list_configure(list, &options, &err);
}

Test(configure, rates_beyond_the_kernel_are_refused)
{
	expect_error(try_options("cs", OPTIONS(.frequency = 50001, .strict_frequency = true)), ERROR_BAD_VALUE,
		     "50000");
	expect_error(try_options("cs", OPTIONS(.period = UINT64_MAX)), ERROR_BAD_VALUE, "too large");
	expect_error(try_options("cs/freq=50001/", OPTIONS(.strict_frequency = true)), ERROR_BAD_VALUE, "50000");
}

Test(configure, an_own_call_graph_replaces_the_common_one)
{
	const struct event *events =
		configure("cs/call-graph=fp/,cs/call-graph=no/,cs/stack-size=99/,cs/call-graph=lbr/,ftrace:function",
			  OPTIONS(.call_graph = CALL_GRAPH_DWARF));

	cr_expect(!events[0].attr.exclude_callchain_user && !events[0].attr.sample_stack_user);
	cr_expect_not(events[1].attr.sample_type &
		      (PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_STACK_USER | PERF_SAMPLE_REGS_USER));
	cr_expect(events[2].attr.sample_stack_user == 104 && events[2].attr.sample_regs_user == arch_all_registers());
	cr_expect(events[3].attr.sample_type & PERF_SAMPLE_BRANCH_STACK);
	cr_expect(events[3].attr.branch_sample_type & PERF_SAMPLE_BRANCH_CALL_STACK);
	cr_expect(events[4].attr.exclude_callchain_user && !events[4].attr.sample_stack_user);
	cr_expect(configure("ftrace:function", OPTIONS())->attr.exclude_callchain_user);
}

Test(configure, settings_that_cannot_act_are_pointed_out)
{
	cr_expect_eq(configure("cycles:k", OPTIONS(.call_graph = CALL_GRAPH_LBR))->attr.branch_sample_type, 0);
	expect_note(&machine.warnings, "uses frame pointers");
	configure("cs/stack-size=64/", OPTIONS());
	expect_note(&machine.warnings, "stack-size does nothing");
}

Test(configure, branch_terms_override_the_option)
{
	const struct event *events = configure("cycles,cycles/branch_type=any_ret/,cs/branch_type=no/",
					       OPTIONS(.branch_type = PERF_SAMPLE_BRANCH_ANY));

	cr_expect_eq(events[0].attr.branch_sample_type, PERF_SAMPLE_BRANCH_ANY);
	cr_expect_eq(events[1].attr.branch_sample_type, PERF_SAMPLE_BRANCH_ANY_RETURN);
	cr_expect_not(events[2].attr.sample_type & PERF_SAMPLE_BRANCH_STACK);
}

Test(configure, under_s_only_the_leader_samples)
{
	const struct event *events = configure("{cycles,probe:up,cs/period=3/}:S,faults:S", OPTIONS());

	cr_expect(events[0].attr.freq && !events[1].attr.freq && events[1].attr.sample_period == 0);
	cr_expect_eq(events[1].attr.sample_type, events[0].attr.sample_type);
	cr_expect_eq(events[2].attr.sample_period, 3);
	for (size_t i = 0; i < 4; i++) {
		cr_expect_eq((events[i].attr.read_format & PERF_FORMAT_GROUP) != 0, i < 3);
		cr_expect((events[i].attr.sample_type & PERF_SAMPLE_READ) && events[i].attr.inherit == (i == 3));
	}
}

static bool has_times(const struct event *event)
{
	const uint64_t times = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;

	return (event->attr.read_format & times) == times;
}

Test(configure, every_event_tells_its_times_and_none_writes_counts_across_cpus)
{
	const struct event *events = configure("cycles,{cs,faults}:S", OPTIONS(.thread_counts = true));

	for (size_t i = 0; i < 4; i++)
		cr_expect(has_times(&events[i]) && !events[i].attr.inherit_stat);
}

Test(configure, bpf_output_is_neither_inherited_nor_started_by_exec)
{
	const struct event *event = configure("bpf-output/name=evt/", OPTIONS(.launched = true));

	cr_expect(event->cpu_wide && !event->attr.inherit && !event->attr.enable_on_exec);
	cr_expect((event->attr.sample_type & PERF_SAMPLE_RAW) && event->attr.sample_period == 1);
}

Test(configure, filters_apply_to_the_last_e)
{
	parse("probe:up");
	cr_assert_eq(event_list_parse(list, "sched:sched_wak*", EVENT_SAMPLING, &err), 0);
	cr_assert_eq(event_list_parse(list, "sched:sched_switch", EVENT_TRIGGER, &err), 0);
	cr_assert_eq(event_list_add_filter(list, "a || b", &err), 0);
	cr_assert_eq(event_list_add_filter(list, "c", &err), 0);

	/* This machine's pids are not the host's, so the kernel is not asked to compare them. */
	cr_assert_eq(event_list_exclude_process(list, 42, &err), 0);
	for (size_t i = 0; i < list->count; i++) {
		const char *filter = list->events[i].details->filter;

		cr_expect_str_eq(filter ? filter : "", i == 1 || i == 2 ? "(a || b) && (c)" : "");
		cr_expect_eq(list->events[i].excluded_pid, filter ? 42 : 0);
	}
	expect_error(event_list_add_filter(list, " ", &err), ERROR_USAGE, "empty");
	parse("probe:up,cs");
	expect_error(event_list_add_filter(list, "a", &err), ERROR_USAGE, "'cs' is not a tracepoint");
	parse(NULL);
	expect_error(event_list_exclude_process(list, 42, &err), ERROR_USAGE, "--exclude-perf has no event");
}

Test(configure, cgroups_go_to_events_in_order)
{
	const struct event *events = parse("cs,faults,cycles");

	cr_assert_eq(event_list_set_cgroups(list, "a,,c", &err), 0);
	cr_expect(strcmp(events[0].cgroup, "a") == 0 && !events[1].cgroup && strcmp(events[2].cgroup, "c") == 0);
	expect_error(event_list_set_cgroups(list, "d", &err), ERROR_USAGE, "more cgroups");

	parse("cs,faults");
	cr_assert_eq(event_list_set_cgroups(list, "all", &err), 0);
	cr_assert_eq(event_list_configure(list, &OPTIONS(), &err), 0);
	cr_expect(strcmp(list->events[1].cgroup, "all") == 0 && !list->events[2].cgroup);

	parse("{cs,faults}");
	cr_assert_eq(event_list_set_cgroups(list, "a,b", &err), 0);
	expect_error(event_list_configure(list, &OPTIONS(), &err), ERROR_BAD_VALUE, "not in one cgroup");
	parse(NULL);
	expect_error(event_list_set_cgroups(list, "a", &err), ERROR_USAGE, "put one first");
}

static void expect_listing(enum event_listing listing, const char *expected)
{
	struct buf text = { 0 };

	event_list_describe(list, listing, &text);
	cr_expect_eq(strncmp(buf_text(&text), expected, strlen(expected)), 0, "%s", buf_text(&text));
	buf_free(&text);
}

Test(configure, listings_look_like_perf_evlist)
{
	configure("{cs,faults/period=5/}", OPTIONS());
	expect_listing(EVENT_LISTING_NAMES, "cs\nfaults/period=5/\ndummy:HG\n");
	expect_listing(EVENT_LISTING_GROUPS, "{cs,faults/period=5/}\ndummy:HG\n");
	expect_listing(EVENT_LISTING_FREQUENCY, "cs: sample_freq=4000\nfaults/period=5/: sample_period=5\n");
	expect_listing(EVENT_LISTING_VERBOSE,
		       "cs: type: 1, size: 128, config: 0x3, { sample_period, sample_freq }: 4000, "
		       "sample_type: IP|TID|TIME|PERIOD|IDENTIFIER, "
		       "read_format: TOTAL_TIME_ENABLED|TOTAL_TIME_RUNNING|ID|LOST, disabled: 1, inherit: 1, "
		       "freq: 1, sample_id_all: 1, exclude_guest: 1, use_clockid: 1, clockid: 1\n");
}

static bool tracing_data_holds(const void *bytes, size_t size)
{
	struct buf data = { 0 };

	cr_assert_eq(event_list_tracing_data(list, &data, &err), 0, "%s", err.text);

	const bool found = data.size > 0 && memmem(data.data, data.size, bytes, size);

	buf_free(&data);
	return found;
}

Test(configure, tracing_data_has_each_recorded_format_once)
{
	static const char body[] = "\1\0\0\0\11\0\0\0\0\0\0\0function\n"
				   "\2\0\0\0probe\0\1\0\0\0\3\0\0\0\0\0\0\0up\n"
				   "sched\0\2\0\0\0\15\0\0\0\0\0\0\0sched_switch\n\15\0\0\0\0\0\0\0sched_waking\n"
				   "\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0";

	parse("sched:sched_waking,probe:up,ftrace:function,sched:sched_switch,probe:up");
	cr_assert_eq(event_list_parse(list, "sched:sched_wakeup", EVENT_TRIGGER, &err), 0);
	cr_expect(tracing_data_holds(body, sizeof(body) - 1));
	parse("rcu:rcu_utilization");
	cr_expect(tracing_data_holds("strings", 7));
	parse("cs");
	cr_expect_not(tracing_data_holds("tracing", 7));
}
