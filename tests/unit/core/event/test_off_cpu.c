#include "core/event/kernel/flags.h"
#include "unit/core/event/fixture.h"

#include <unistd.h>

#define OPTIONS(...) ((struct event_options){ .clock = CLOCK_MONOTONIC, .off_cpu = true, __VA_ARGS__ })
#define PLAIN_FIELDS                                                                                         \
	(PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_PERIOD | \
	 PERF_SAMPLE_CALLCHAIN)

static void start(void)
{
	start_uniform();
	event_machine_write(
		&machine, "tracing/events/sched/sched_switch/format",
		"\tfield:int prev_prio;\toffset:28;\tsize:4;\n\tfield:long prev_state;\toffset:40;\tsize:8;");
}

TestSuite(off_cpu, .init = start, .fini = finish);

static int try_open(size_t index)
{
	const int fd = event_open(list, index, &event_site_self, &err);

	return fd < 0 ? fd : close(fd);
}

Test(off_cpu, the_kernel_is_given_sched_switch_and_files_show_perfs_event)
{
	const struct event *events = configure(NULL, OPTIONS());
	const struct perf_event_attr shown = event_attr_in_files(&events[1]),
				     tracking = event_attr_in_files(&events[2]);
	struct buf tracing_data = { 0 };

	cr_expect_str_eq(names(), "cycles offcpu-time dummy:HG");
	cr_expect(events[1].attr.type == PERF_TYPE_TRACEPOINT && events[1].attr.config == 300);
	cr_expect(events[1].thread_state.offset == 40 && events[1].thread_state.size == 8);
	cr_expect(shown.type == PERF_TYPE_SOFTWARE && shown.config == 10 && shown.sample_type == PLAIN_FIELDS);
	cr_expect(events[2].attr.context_switch && !tracking.context_switch &&
		  !(tracking.sample_type & PERF_SAMPLE_RAW));
	cr_expect(event_list_tracing_data(list, &tracing_data, &err) == 0 && !tracing_data.size);
	cr_expect(event_attr_in_files(&configure(NULL, OPTIONS(.switch_events = true))[2]).context_switch);
}

Test(off_cpu, it_takes_every_switch_whatever_the_other_events_do)
{
	const struct event_options variants[] = {
		OPTIONS(.period = 1000, .without_period = true),
		OPTIONS(.frequency = 99, .data = true, .raw = true, .weight = true),
		OPTIONS(.no_samples = true, .overwrite = true),
		OPTIONS(.call_graph = CALL_GRAPH_LBR, .all_user = true),
		OPTIONS(.call_graph = CALL_GRAPH_FP, .defer_user_frames = true),
	};

	for (size_t i = 0; i < ARRAY_SIZE(variants); i++) {
		const struct event *event = &configure("{cycles,instructions}:S", variants[i])[2];
		const struct perf_event_attr attr = event_attr_in_files(event);

		cr_expect(event->is_off_cpu && event->leader == 2 && attr.sample_period == 1 && !attr.freq);
		cr_expect_eq(attr.sample_type & ~(uint64_t)(PERF_SAMPLE_CPU | PERF_SAMPLE_REGS_USER), PLAIN_FIELDS);
		cr_expect(!attr.exclude_kernel && !attr.write_backward && !(attr_flags(&attr) & ATTR_DEFER_CALLCHAIN));
		cr_expect_eq(attr.exclude_callchain_kernel, variants[i].all_user);
	}
}

Test(off_cpu, each_cgroup_gets_one_event_unless_some_event_has_none)
{
	parse("cycles,instructions,cs");
	cr_assert_eq(event_list_set_cgroups(list, "a,b,a", &err), 0);
	cr_assert_eq(event_list_configure(list, &OPTIONS(.per_cpu = true), &err), 0);
	cr_expect_str_eq(names(), "cycles instructions cs offcpu-time offcpu-time dummy:HG");
	cr_expect(strcmp(list->events[3].cgroup, "a") == 0 && strcmp(list->events[4].cgroup, "b") == 0);
	parse("cycles,instructions");
	cr_assert_eq(event_list_set_cgroups(list, "a,", &err), 0);
	cr_assert_eq(event_list_configure(list, &OPTIONS(.per_cpu = true), &err), 0);
	cr_expect(list->count == 4 && !event_list_off_cpu(list)->cgroup);
}

static int refuse_tracepoints(const struct perf_event_attr *attr, const struct event_site *site)
{
	(void)site;
	return attr->type == PERF_TYPE_TRACEPOINT ? -EPERM : 0;
}

Test(off_cpu, cs_stands_in_for_a_tracepoint_that_is_refused_or_unknown)
{
	machine.veto = refuse_tracepoints;
	configure(NULL, OPTIONS());
	cr_assert_eq(try_open(1), 0, "%s", err.text);
	cr_expect(event_is_software(&list->events[1].attr, PERF_COUNT_SW_CONTEXT_SWITCHES));
	cr_expect(!(list->events[1].attr.sample_type & PERF_SAMPLE_RAW));
	cr_expect_str_eq(list->events[1].name, "offcpu-time");
	expect_note(&machine.details, "[blocked]");
	event_machine_write(&machine, "tracing/events/sched/sched_switch/format", "other fields");
	cr_expect(event_is_software(&configure(NULL, OPTIONS())[1].attr, PERF_COUNT_SW_CONTEXT_SWITCHES));
}

Test(off_cpu, it_is_refused_and_not_confined_to_user_space)
{
	event_machine_drop_privilege(&machine, 2);
	configure(NULL, OPTIONS(.all_user = true));
	expect_error(try_open(1), ERROR_FAILED, "CAP_PERFMON, or set it to 1");
}
