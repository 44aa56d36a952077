#include "core/event/kernel/attr.h"
#include "core/event/kernel/flags.h"
#include "core/event/syntax/sample_flags.h"
#include "unit/core/event/fixture.h"

#include <unistd.h>

#define OPTIONS(...) ((struct event_options){ .clock = CLOCK_MONOTONIC, __VA_ARGS__ })
#define ON_TASK 1234
#define ON_CPU (-1)

TestSuite(with_pmu, .init = start_uniform, .fini = finish);
TestSuite(without_pmu, .init = start_without_pmu, .fini = finish);

static int try_open(size_t index, pid_t tid)
{
	const int fd =
		event_open(list, index, &(struct event_site){ .tid = tid, .group_fd = -1, .cgroup_fd = -1 }, &err);

	return fd < 0 ? fd : close(fd);
}

static void open_all(void)
{
	for (size_t i = 0; i < list->count; i++) {
		cr_assert_eq(try_open(i, ON_TASK), 0, "%s", err.text);

		const struct perf_event_attr described = attr_for_kernel(&list->events[i], &list->events[i].attr);

		cr_expect_arr_eq(&machine.last_attr, &described, sizeof(machine.last_attr));
	}
}

static void expect_refusal(const char *text, struct event_options options, pid_t tid, const char *words)
{
	configure(text, options);
	expect_error(try_open(0, tid), ERROR_FAILED, words);
}

Test(with_pmu, what_the_kernel_takes_costs_one_call)
{
	configure("cycles:P,sched:sched_switch", OPTIONS());
	open_all();
	cr_expect_eq(machine.open_count, 3);
	cr_expect_eq(machine.warnings.size + machine.details.size, 0);
}

Test(with_pmu, precision_drops_only_where_the_most_was_asked_for)
{
	machine.most_precise = 1;
	configure(NULL, OPTIONS());
	open_all();
	cr_expect(list->events[0].attr.type == PERF_TYPE_HARDWARE && list->events[0].attr.precise_ip == 1);
	expect_refusal("cycles:pp", OPTIONS(), ON_TASK, "fewer p");
}

static int act_like_ibs(const struct perf_event_attr *attr, const struct event_site *site)
{
	(void)site;
	return attr->precise_ip && attr->exclude_guest ? -EINVAL : 0;
}

Test(with_pmu, the_default_leaves_out_guests_unless_that_costs_its_precision)
{
	configure(NULL, OPTIONS());
	open_all();
	cr_expect(list->events[0].attr.exclude_guest && list->events[0].attr.precise_ip == 3);

	event_machine_write(&machine, "sys/bus/event_source/devices/ibs_op/type", "11");
	machine.veto = act_like_ibs;
	machine.most_precise = 2;
	configure(NULL, OPTIONS());
	open_all();
	cr_expect(!list->events[0].attr.exclude_guest && list->events[0].attr.precise_ip == 2);
}

Test(without_pmu, cycles_become_cpu_clock)
{
	configure("cycles,cycles:u,cycles:k,cycles:pp,cycles:P,cycles/name=mine/", OPTIONS());
	open_all();
	cr_expect_str_eq(names(), "cpu-clock cpu-clock:uH cpu-clock:k cpu-clock:ppH cpu-clock:ppp mine dummy:HG");
	expect_note(&machine.details, "using cpu-clock");
	expect_refusal("instructions", OPTIONS(), ON_TASK, "no hardware counters");
	expect_refusal(NULL, OPTIONS(.branch_type = PERF_SAMPLE_BRANCH_ANY), ON_TASK, "-b, -j and lbr need");
	cr_expect_str_eq(names(), "cycles dummy:HG");
	expect_refused("cpu/event=0x3c/", "no hardware counters");
}

Test(without_pmu, an_ordinary_user_stays_in_user_space)
{
	event_machine_drop_privilege(&machine, 2);
	configure(NULL, OPTIONS(.call_graph = CALL_GRAPH_DWARF));
	open_all();
	cr_expect_str_eq(names(), "cpu-clock:uhppp dummy:HGu");
	cr_expect(list->events[0].attr.exclude_callchain_kernel);
	configure("cs,cs:u,cs:p,cs/period=2/,probe:up", OPTIONS(.call_graph = CALL_GRAPH_FP));
	open_all();
	cr_expect_str_eq(names(), "cs:u cs:u cs:pu cs/period=2/u probe:up:u dummy:HGu");
	expect_note(&machine.warnings, "'probe:up' is recorded in user space only");
}

Test(with_pmu, a_denial_names_the_level_that_would_do)
{
	event_machine_drop_privilege(&machine, 2);
	expect_refusal("cs", OPTIONS(), ON_CPU,
		       "is 2, which forbids recording whole CPUs; run as root or with "
		       "CAP_PERFMON, or set it to 0");
	expect_refusal("cs:k", OPTIONS(), ON_TASK, "forbids recording the kernel");
	expect_refusal("cs", OPTIONS(.call_graph = CALL_GRAPH_FP, .kernel_callchains = true), ON_TASK, "set it to 1");
	configure("cs", OPTIONS(.namespaces = true));
	expect_error(try_open(1, ON_TASK), ERROR_FAILED, "--namespaces needs a capability");
	event_machine_drop_privilege(&machine, 3);
	expect_refusal("cs", OPTIONS(), ON_TASK, "is 3, which forbids any recording; run as root, or");
	event_machine_write(&machine, "proc/self/status", "Name:\tx\nCapEff:\t4000000000\nSeccomp:\t0");
	expect_refusal("cs", OPTIONS(), ON_CPU, "is 3, at which CAP_PERFMON does not count; add CAP_SYS_ADMIN");
}

static int forced_code;

static int refuse_all(const struct perf_event_attr *attr, const struct event_site *site)
{
	(void)attr;
	(void)site;
	return forced_code;
}

static int refuse_the_target(const struct perf_event_attr *attr, const struct event_site *site)
{
	(void)attr;
	return site->tid == ON_TASK ? forced_code : 0;
}

Test(with_pmu, other_denials_name_their_own_cause)
{
	machine.veto = refuse_the_target;
	forced_code = -EACCES;
	expect_refusal("cs", OPTIONS(), ON_TASK, "even to root");
	event_machine_drop_privilege(&machine, 2);
	expect_refusal("cs", OPTIONS(), ON_TASK, "task 1234 belongs to another user");

	/* A filter is to blame only if it is what refuses the call. */
	event_machine_write(&machine, "proc/self/status", "Name:\tx\nCapEff:\t0\nSeccomp:\t2");
	expect_refusal("cs", OPTIONS(), ON_TASK, "another user");
	machine.veto = refuse_all;
	forced_code = -EPERM;
	expect_refusal("cs", OPTIONS(), ON_TASK, "seccomp");
	expect_error(event_open_ring_owner(list, 0, false, 4096, &err), ERROR_FAILED, "seccomp");
	event_machine_write(&machine, "proc/self/status", "Name:\tx\nCapEff:\t4000000000\nSeccomp:\t0");
	expect_refusal("cs", OPTIONS(), ON_TASK, "CAP_PERFMON is not enough");
	event_machine_write(&machine, "proc/self/ns/user", "");
	expect_refusal("cs:k", OPTIONS(), ON_TASK, "user namespace");
}

Test(with_pmu, a_passing_failure_keeps_its_code_and_changes_nothing)
{
	static const int codes[] = { -ESRCH, -ENODEV, -EMFILE, -ENOMEM };
	const struct perf_event_attr before = configure(NULL, OPTIONS())->attr;

	machine.veto = refuse_all;
	for (size_t i = 0; i < ARRAY_SIZE(codes); i++) {
		forced_code = codes[i];
		cr_expect_eq(try_open(0, ON_TASK), codes[i]);
		cr_expect_arr_eq(&list->events[0].attr, &before, sizeof(before));
	}
	cr_expect_str_eq(names(), "cycles dummy:HG");
}

static int act_like_a_missing_device(const struct perf_event_attr *attr, const struct event_site *site)
{
	(void)site;
	return attr->type == PERF_TYPE_RAW ? -ENODEV : 0;
}

static int come_online_after_one_try(const struct perf_event_attr *attr, const struct event_site *site)
{
	(void)attr;
	(void)site;
	return machine.open_count == 0 ? -ENODEV : 0;
}

Test(with_pmu, only_an_offline_cpu_gives_enodev)
{
	machine.veto = come_online_after_one_try;
	configure("r1", OPTIONS());
	cr_expect_eq(try_open(0, ON_CPU), 0);
	machine.veto = act_like_a_missing_device;
	expect_refusal("r1", OPTIONS(), ON_CPU, "lacks what the event needs");
	cr_expect_eq(err.code, -EINVAL);
	machine.veto = refuse_all;
	forced_code = -ENODEV;
	expect_refusal("r1", OPTIONS(), ON_CPU, "the CPU is offline");
	cr_expect_eq(err.code, -ENODEV);
}

Test(with_pmu, an_older_kernel_gives_whole_call_chains_in_place_of_deferred_ones)
{
	for (machine.version = 618; machine.version <= 619; machine.version++) {
		const struct event *events =
			configure("cycles", OPTIONS(.call_graph = CALL_GRAPH_FP, .defer_user_frames = true));

		open_all();
		cr_expect_eq((attr_flags(&events[0].attr) & ATTR_DEFER_CALLCHAIN) != 0, machine.version == 619);
		cr_expect_eq((attr_flags(&events[1].attr) & ATTR_DEFER_OUTPUT) != 0, machine.version == 619);
	}
	expect_note(&machine.details, "without deferred call chains");
	cr_expect_eq(machine.warnings.size, 0);
}

static int refuse_vg(const struct perf_event_attr *attr, const struct event_site *site)
{
	(void)site;
	return attr->sample_regs_user & MACHINE_VG ? -EINVAL : 0;
}

Test(with_pmu, stack_dumps_have_the_vector_length_where_the_kernel_gives_it)
{
	machine.has_sve = true;
	machine.most_precise = 1;

	const struct event *events = configure("cycles:P,cs", OPTIONS(.call_graph = CALL_GRAPH_DWARF));

	open_all();
	cr_expect((events[0].attr.sample_regs_user & MACHINE_VG) && !(events[1].attr.sample_regs_user & MACHINE_VG));
	machine.veto = refuse_vg;
	events = configure(NULL, OPTIONS(.call_graph = CALL_GRAPH_DWARF));
	open_all();
	cr_expect(events->attr.type == PERF_TYPE_HARDWARE && events->attr.precise_ip == 1);
	cr_expect_not(events->attr.sample_regs_user & MACHINE_VG);
}

Test(without_pmu, the_timer_does_without_the_vector_length)
{
	machine.has_sve = true;
	configure(NULL, OPTIONS(.call_graph = CALL_GRAPH_DWARF));
	open_all();
	cr_expect_str_eq(names(), "cpu-clock:ppp dummy:HG");
}

Test(with_pmu, an_event_that_was_opened_never_changes)
{
	configure("cycles", OPTIONS());
	open_all();
	event_machine_drop_privilege(&machine, 2);
	cr_expect_eq(try_open(0, ON_TASK), -EACCES);
	cr_expect_not(list->events[0].attr.exclude_kernel);
}

static int refuse_above_1000_hz(const struct perf_event_attr *attr, const struct event_site *site)
{
	(void)site;
	return attr->freq && attr->sample_freq > 1000 ? -EINVAL : 0;
}

static void lower_the_limit(void)
{
	event_machine_write(&machine, "proc/sys/kernel/perf_event_max_sample_rate", "1000");
	machine.veto = refuse_above_1000_hz;
}

Test(with_pmu, an_event_still_opens_after_the_kernel_lowers_its_limit)
{
	configure("cycles,cs", OPTIONS());
	cr_assert_eq(try_open(0, ON_CPU), 0);
	lower_the_limit();
	for (size_t i = 0; i < 2; i++) {
		cr_expect_eq(try_open(i, ON_CPU), 0, "%s", err.text);
		cr_expect_eq(machine.last_attr.sample_freq, 1000);
	}
	cr_expect_eq(list->events[0].attr.sample_freq, 4000);
	expect_note(&machine.warnings, "fallen to 1000 Hz, so 'cycles'");

	const size_t warned = machine.warnings.size;

	cr_expect_eq(try_open(0, ON_CPU), 0);
	cr_expect_eq(machine.warnings.size, warned);
}

Test(with_pmu, a_strict_frequency_is_refused_after_the_kernel_lowers_its_limit)
{
	configure("cycles", OPTIONS(.frequency = 2000, .strict_frequency = true));
	lower_the_limit();
	expect_error(try_open(0, ON_CPU), ERROR_FAILED, "perf_event_max_sample_rate");
}

Test(with_pmu, an_older_kernel_loses_only_what_it_lacks)
{
	static const uint32_t versions[] = { 601, 600, 515, 511, 510, 507, 504 };

	for (size_t i = 0; i < ARRAY_SIZE(versions); i++) {
		const uint32_t version = machine.version = versions[i];
		const struct event *events = configure(
			"cycles",
			OPTIONS(.weight = true, .build_id_mmap = true, .all_cgroups = true, .data_page_size = true,
				.branch_type = PERF_SAMPLE_BRANCH_ANY | BRANCH_HARDWARE_INDEX | BRANCH_SAVE_PRIVILEGE));
		const struct perf_event_attr *attr = &events[0].attr;

		open_all();
		cr_expect_eq((attr->branch_sample_type & BRANCH_SAVE_PRIVILEGE) != 0, version >= 601);
		cr_expect_eq((attr->read_format & READ_FORMAT_LOST) != 0, version >= 600);
		cr_expect_eq(events[1].attr.read_format, attr->read_format);
		cr_expect_eq(events[1].attr.build_id, version >= 512);
		cr_expect(attr->sample_type & (PERF_SAMPLE_WEIGHT | PERF_SAMPLE_WEIGHT_STRUCT));
		cr_expect_eq((attr->sample_type & PERF_SAMPLE_DATA_PAGE_SIZE) != 0, version >= 511);
		cr_expect_eq(events[1].attr.cgroup, version >= 507);
		cr_expect_eq((attr->branch_sample_type & BRANCH_HARDWARE_INDEX) != 0, version >= 507);
	}
	expect_note(&machine.warnings, "without the cgroups of samples, which came with Linux 5.7");
	expect_note(&machine.details, "without counts of lost samples");
}

Test(with_pmu, an_older_kernel_reads_no_inherited_counter)
{
	machine.version = 601;
	configure("cs:S", OPTIONS());
	open_all();
	cr_expect(!list->events[0].attr.inherit && list->events[1].attr.inherit);
	expect_note(&machine.warnings, "does not follow new threads");
}

Test(with_pmu, a_newer_kernel_follows_children_whatever_else_it_refuses)
{
	machine.veto = act_like_ibs;
	configure("cycles:ppS", OPTIONS());
	open_all();
	cr_expect(list->events[0].attr.inherit && !list->events[0].attr.exclude_guest);
	cr_expect_str_empty(buf_text(&machine.warnings));
}

Test(without_pmu, all_fallbacks_combine_on_linux_5_4)
{
	machine.version = 504;
	event_machine_drop_privilege(&machine, 2);
	configure(NULL, OPTIONS(.call_graph = CALL_GRAPH_FP));
	open_all();
	cr_expect_str_eq(list->events[0].name, "cpu-clock:uhppp");
	cr_expect_eq(list->events[0].attr.read_format,
		     PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING | PERF_FORMAT_ID);
}

static int act_like_msr(const struct perf_event_attr *attr, const struct event_site *site)
{
	(void)site;
	return attr->type == 9 && (attr->exclude_guest || attr->sample_period) ? -EINVAL : 0;
}

Test(with_pmu, a_counting_pmu_works_as_a_member_and_costs_no_feature)
{
	machine.veto = act_like_msr;
	configure("{cpu-clock,msr/smi/}:S", OPTIONS());
	open_all();
	cr_expect(list->events[0].attr.exclude_guest && !list->events[1].attr.exclude_guest);
	cr_expect(list->events[1].attr.read_format & READ_FORMAT_LOST);
	expect_refusal("msr/smi/", OPTIONS(), ON_TASK, "count it but not sample it");
}

static int act_like_a_small_pmu(const struct perf_event_attr *attr, const struct event_site *site)
{
	return site->group_fd >= 0 || attr->clockid == CLOCK_BOOTTIME ? -EINVAL : 0;
}

Test(with_pmu, the_setting_to_blame_is_found_by_trial)
{
	const struct event_site member = { .tid = ON_TASK, .group_fd = 99, .cgroup_fd = -1 };

	machine.veto = act_like_a_small_pmu;
	expect_refusal("cycles", (struct event_options){ .clock = CLOCK_BOOTTIME }, ON_TASK, "-k monotonic");
	configure("{cycles,instructions}", OPTIONS());
	expect_error(event_open(list, 1, &member, &err), ERROR_FAILED, "does not fit in its group");
}

Test(with_pmu, a_ring_owner_is_on_a_task_only_if_it_must_be)
{
	configure("cs", (struct event_options){ .clock = CLOCK_MONOTONIC_RAW, .per_cpu = true });
	cr_assert_eq(close(event_open_ring_owner(list, 3, true, 8192, &err)), 0);
	cr_expect(machine.last_site.tid == -1 && machine.last_site.cpu == 3);
	cr_expect(machine.last_attr.disabled && machine.last_attr.write_backward && machine.last_attr.watermark);
	cr_expect(machine.last_attr.clockid == CLOCK_MONOTONIC_RAW && machine.last_attr.wakeup_watermark == 8192);
	event_machine_drop_privilege(&machine, 2);
	cr_assert_eq(close(event_open_ring_owner(list, 3, false, 8192, &err)), 0);
	cr_expect_eq(machine.last_site.tid, 0);
}
