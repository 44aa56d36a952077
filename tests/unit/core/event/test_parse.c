#include "core/event/bpf/map_term.h"
#include "unit/core/event/fixture.h"

#include <linux/hw_breakpoint.h>
#include <stdlib.h>

TestSuite(parse, .init = start_uniform, .fini = finish);

Test(parse, each_kind_of_name_has_its_code)
{
	static const struct {
		const char *text;
		uint32_t type;
		uint64_t config, config1;
	} cases[] = {
		{ "instructions", PERF_TYPE_HARDWARE, 1, 0 },
		{ "branches", PERF_TYPE_HARDWARE, 4, 0 },
		{ "branch-misses", PERF_TYPE_HARDWARE, 5, 0 },
		{ "cs", PERF_TYPE_SOFTWARE, 3, 0 },
		{ "L1-dcache-loads", PERF_TYPE_HW_CACHE, 0, 0 },
		{ "LLC-store-misses", PERF_TYPE_HW_CACHE, 0x10102, 0 },
		{ "dTLB-misses-prefetch", PERF_TYPE_HW_CACHE, 0x10203, 0 },
		{ "L1-icache-misses", PERF_TYPE_HW_CACHE, 0x10001, 0 },
		{ "branch-load-misses", PERF_TYPE_HW_CACHE, 0x10005, 0 },
		{ "r1a8", PERF_TYPE_RAW, 0x1a8, 0 },
		{ "rffffffffffffffff:u", PERF_TYPE_RAW, UINT64_MAX, 0 },
		{ "cpu/r0x1a8/", 4, 0x1a8, 0 },
		{ "cpu/event=0x3c,umask=1,inv/", 4, 0x80013c, 0 },
		{ "cpu/event=0x1c2/", 4, 0x1000000c2, 0 },
		{ "cpu/config=7,config1=9/", 4, 7, 9 },
		{ "cpu/instructions/", PERF_TYPE_HARDWARE, 1, 0 },
		{ "cpu/mem-loads/", 4, 0x1cd, 3 },
		{ "cpu/ldlat=30,mem-loads/P", 4, 0x1cd, 30 },
		{ "cpu/event=mem-loads/", 4, 0x1cd, 3 },
		{ "cpu/masked,umask=5/", 4, 0x522, 0 },
		{ "mem-loads/ldlat=8/", 4, 0x1cd, 8 },
		{ "MEM-LOADS:u", 4, 0x1cd, 3 },
		{ "smi", 9, 4, 0 },
		{ "software//", PERF_TYPE_SOFTWARE, 0, 0 },
		{ "sched:sched_switch:u", PERF_TYPE_TRACEPOINT, 300, 0 },
		{ "tracepoint/config=301/", PERF_TYPE_TRACEPOINT, 301, 0 },
		{ "probe:up", PERF_TYPE_TRACEPOINT, 400, 0 },
		{ "%sdt_libc:setjmp", PERF_TYPE_TRACEPOINT, 401, 0 },
		{ "mem:4096", PERF_TYPE_BREAKPOINT, 0, 4096 },
#ifdef HAVE_LIBPFM
		{ "PERF_COUNT_SW_PAGE_FAULTS:u", PERF_TYPE_SOFTWARE, 2, 0 },
#endif
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		const struct perf_event_attr *attr = &parse(cases[i].text)->attr;

		cr_expect_eq(list->count, 1, "%s", cases[i].text);
		cr_expect(attr->type == cases[i].type && attr->config == cases[i].config &&
				  attr->config1 == cases[i].config1,
			  "%s: type %u, config %#llx", cases[i].text, attr->type, attr->config);
	}
}

#if defined(HAVE_LIBPFM) && defined(__x86_64__)
Test(parse, a_vendors_own_letters_are_not_modifiers)
{
	setenv("LIBPFM_FORCE_PMU", "hsw", 1);

	const struct event *events = parse("L2_LINES_IN:S,L2_LINES_IN:I,RS_EVENTS:EMPTY_CYCLES:c=1:e");

	cr_expect(events[0].attr.config == 0x2f1 && !events[0].details->reads_counters);
	cr_expect(events[1].attr.config == 0x1f1 && !events[1].attr.exclude_idle);
	cr_expect(events[2].attr.config == 0x104015e && !events[2].attr.exclusive);

	events = parse("L2_LINES_IN:S:S,inst_retired.any_p:I,inst_retired.any_p:e");
	cr_expect(events[0].attr.config == 0x2f1 && events[0].details->reads_counters);
	cr_expect(events[1].attr.config == 0xc0 && events[1].attr.exclude_idle);
	cr_expect(events[2].attr.config == 0xc0 && events[2].attr.exclusive);
}

Test(parse, a_vendors_words_for_guest_and_host_are_obeyed)
{
	setenv("LIBPFM_FORCE_PMU", "hsw", 1);

	const struct event *events =
		parse("INST_RETIRED:ANY_P:mg,INST_RETIRED:ANY_P:mh=1:k,INST_RETIRED:ANY_P:mg:mh:u");

	cr_expect(events[0].attr.exclude_host && !events[0].attr.exclude_guest);
	cr_expect(!events[1].attr.exclude_host && events[1].attr.exclude_guest && events[1].attr.exclude_user);
	cr_expect(!events[2].attr.exclude_host && !events[2].attr.exclude_guest && events[2].attr.exclude_kernel);
}

Test(parse, a_vendors_event_that_needs_a_unit_mask_is_offered_one)
{
	setenv("LIBPFM_FORCE_PMU", "snb", 1);
	expect_refused("L2_LINES_IN", "did you mean 'L2_LINES_IN.");
}
#endif

Test(parse, every_listed_name_parses)
{
	struct buf known = { 0 };
	char *state = NULL;
	size_t count = 0;

	parse(NULL);
	event_list_known_names(list, &known);
	expect_note(&known, "\nLLC-load-misses\n");
	expect_note(&known, "\nmsr/smi/\n");
	expect_note(&known, "\nsched:sched_waking\n");
	for (char *name = strtok_r((char *)known.data, "\n", &state); name; name = strtok_r(NULL, "\n", &state)) {
		const bool is_vendors = name[0] >= 'A' && name[0] <= 'Z' && name[0] != 'L';

		if (!is_vendors && !strpbrk(name, "_.") && !strstr(name, "masked"))
			count += parse(name) != NULL;
	}
	cr_expect_gt(count, 60);
	buf_free(&known);
}

Test(parse, blanks_between_events_are_skipped)
{
	parse(" cs , faults/period=5, name='a,b c'/ ,{ cycles, instructions }\n");
	cr_expect_str_eq(names(), "cs a,b c cycles instructions");
}

Test(parse, wildcards_match_systems_and_names)
{
	parse("sched:sched_wak*");
	cr_expect(list->count == 2 && strstr(names(), "sched:sched_wakeup") && strstr(names(), "sched:sched_waking"));
	parse("*:sched_s?itch,s[d]t*:*:u");
	cr_expect_str_eq(names(), "sched:sched_switch sdt_libc:setjmp");
	cr_expect(list->events[1].attr.exclude_kernel);
}

Test(parse, breakpoints_have_length_and_access)
{
	const struct event *events = parse("mem:0x1000/8:w:u,mem:0x2000,mem:0x3000:r/period=3/");

	cr_expect(events[0].attr.bp_len == 8 && events[0].attr.bp_type == HW_BREAKPOINT_W);
	cr_expect(events[0].attr.exclude_kernel);
	cr_expect(events[1].attr.bp_len == 4 && events[1].attr.bp_type == HW_BREAKPOINT_RW);
	cr_expect(events[2].attr.bp_type == HW_BREAKPOINT_R && events[2].details->overrides.period == 3);
}

Test(parse, a_groups_modifiers_add_to_its_members)
{
	const struct event *events = parse("cs,top{cycles:p,instructions:k}:uDp,{faults}");

	cr_expect(events[0].leader == 0 && events[1].leader == 1 && events[2].leader == 1 && events[3].leader == 3);
	cr_expect(!events[0].group_name && !events[2].group_name);
	cr_expect_str_eq(events[1].group_name, "top");
	cr_expect_str_eq(events[3].group_name, "{anon_group}");
	cr_expect(events[1].attr.exclude_kernel && events[1].attr.pinned && events[1].attr.precise_ip == 2);
	cr_expect(!events[2].attr.exclude_kernel && !events[2].attr.exclude_user && events[2].attr.exclude_hv);
	cr_expect(!events[2].attr.pinned && events[2].attr.precise_ip == 1);
}

Test(parse, bad_text_is_refused_with_its_cause)
{
	static const char *const cases[][2] = {
		{ "", "name is missing" },
		{ "cs,", "name is missing" },
		{ "{}", "name is missing" },
		{ "cs faults", "',' must separate" },
		{ "cs}", "',' must separate" },
		{ "{cs,faults", "must end with '}'" },
		{ "{cs,{faults}}", "cannot hold another group" },
		{ "{cs}:", "must follow ':'" },
		{ "cs/period=1", "must end with '/'" },
		{ "cs/period=/", "value must follow" },
		{ "cs/name='x/", "never closed" },
		{ "cs/period/", "needs a value" },
		{ "cs/period=-1/", "out of range" },
		{ "cs/period=99999999999999999999/", "out of range" },
		{ "cs/freq=1x/", "out of range" },
		{ "cs/perod=1/", "did you mean 'period'" },
		{ "cs/time=2/", "out of range" },
		{ "cs/cpu=x/", "names no CPU" },
		{ "{cs/cpu=0/,faults/cpu=1/}", "different CPUs" },
		{ "software/cycles/", "unknown term" },
		{ "cs/aux-output/", "hardware traces" },
		{ "cs/call-graph=frames/", "fp dwarf lbr no" },
		{ "cs/stack-size=65529/", "8 to 65528" },
		{ "cs:", "remove the colon" },
		{ "cs:x", "unknown modifier" },
		{ "cs//x", "unknown modifier" },
		{ "cs:pppp", "ppp at most" },
		{ "cs/aux-action=pause/", "hardware traces" },
		{ "cs/config3=1/", "hardware traces" },
		{ "cycles/ratio-to-prev=0/", "above 0" },
		{ "cycles/ratio-to-prev=nan/", "above 0" },
		{ "cycles/ratio-to-prev=1x/", "above 0" },
		{ "{cs,faults:D}", "whole group" },
		{ "{cs,bpf-output}", "cannot be in a group" },
		{ "{cs,x.o}", "an -e of its own" },
		{ "cylces", "did you mean 'cycles'" },
		{ "cpu-clok:u", "did you mean 'cpu-clock'" },
		{ "sched:sched_swtch", "did you mean 'sched:sched_switch'" },
		{ "sched_switch", "did you mean 'sched:sched_switch'" },
		{ "sched:zzzzzzzzzzzz*", "no tracepoint" },
		{ "probe_app:handle_request", "create the probe" },
		{ "sched:sched_switch/config=1/", "another event" },
		{ "tracepoint/config=77/", "no tracepoint has the number" },
		{ "iTLB-stores", "unknown event" },
		{ "r12345678901234567", "unknown event" },
		{ "cpi/event=1/", "did you mean 'cpu'" },
		{ "cpu/evnt=1/", "did you mean 'event'" },
		{ "cpu/umask=256/", "from 0 to 255" },
		{ "cpu/far=1/", "config3" },
		{ "cpu/masked/", "umask=NUMBER" },
		{ "cpu/cs/", "unknown term" },
		{ "intel_pt//u", "hardware trace" },
		{ "mem:x", "not a breakpoint" },
		{ "mem:0x10:ww", "not a breakpoint" },
		{ "mem:0x10/0", "not a breakpoint" },
#ifdef HAVE_LIBBPF
		{ "./absent/prog.bpf.o/map:a.value=1/", "cannot read the BPF object ./absent/prog.bpf.o:" },
		{ "prog.c", "source code" },
#endif
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		expect_refused(cases[i][0], cases[i][1]);
}

Test(parse, unreadable_tracefs_is_named_as_the_cause)
{
	parse(NULL);
	list->details->host.tracefs = machine.procfs;
	expect_error(event_list_parse(list, "sched:sched_switch", EVENT_SAMPLING, &err), ERROR_USAGE, "cannot read");
	cr_expect_eq(event_list_parse(list, "cs:u", EVENT_SAMPLING, &err), 0);
}

static const char *repeat(struct buf *text, const char *head, const char *piece, size_t times, const char *tail)
{
	buf_truncate(text, 0);
	buf_printf(text, "%s", head);
	for (size_t i = 0; i < times; i++)
		buf_printf(text, "%s", piece);
	buf_printf(text, "%s", tail);
	return buf_text(text);
}

Test(parse, limits_are_exact)
{
	struct buf text = { 0 };

	parse(repeat(&text, "cs", ",cs", EVENT_LIMIT - 1, ""));
	cr_expect_eq(event_list_configure(list, &(struct event_options){ 0 }, &err), 0, "%s", err.text);
	expect_refused(repeat(&text, "cs", ",cs", EVENT_LIMIT, ""), "more than 16384 events");
	parse(repeat(&text, "cs", " ", EVENT_TEXT_LIMIT - 2, ""));
	expect_refused(repeat(&text, "cs", " ", EVENT_TEXT_LIMIT - 1, ""), "longer than 100000 bytes");
	parse(repeat(&text, "cs/time", ",time", EVENT_TERM_LIMIT - 1, "/"));
	expect_refused(repeat(&text, "cs/time", ",time", EVENT_TERM_LIMIT, "/"), "more than 64 terms");
	expect_refused(repeat(&text, "", "{", 50000, ""), "another group");
	expect_refused(repeat(&text, "", "x", 4096, ""), "longer than 4095");
	expect_refused(repeat(&text, "", "x", 4095, "//"), "unknown event");
	buf_free(&text);
}

Test(parse, call_graphs_branches_and_registers)
{
	struct event_options options = { 0 };
	uint64_t bits = 0;

	cr_expect(event_parse_call_graph("dwarf,100", &options, &err) == 0 && options.stack_bytes == 104);
	cr_expect(event_parse_call_graph("fp, 32", &options, &err) == 0 && options.max_stack == 32);
	cr_expect_eq(options.call_graph, CALL_GRAPH_FP);
	expect_error(event_parse_call_graph("lbr,8", &options, &err), ERROR_USAGE, "only fp and dwarf");
	expect_error(event_parse_call_graph("dwarf,0", &options, &err), ERROR_USAGE, "stack dump");
	expect_error(event_parse_call_graph("fp,65536", &options, &err), ERROR_USAGE, "65535 frames");
	cr_expect(event_parse_branch_filter("u", &bits, &err) == 0 &&
		  bits == (PERF_SAMPLE_BRANCH_USER | PERF_SAMPLE_BRANCH_ANY));
	cr_expect(event_parse_branch_filter("any_ret,k", &bits, &err) == 0 &&
		  bits == (PERF_SAMPLE_BRANCH_KERNEL | PERF_SAMPLE_BRANCH_ANY_RETURN));
	expect_error(event_parse_branch_filter("any,", &bits, &err), ERROR_USAGE, "any_call");
	cr_expect(event_parse_registers("sp", &bits, &err) == 0 && __builtin_popcountll(bits) == 1);
	cr_expect(event_parse_registers(NULL, &bits, &err) == 0 && __builtin_popcountll(bits) >= 20);
	expect_error(event_parse_registers("?", &bits, &err), ERROR_USAGE, "available registers: ");
}

Test(parse, map_terms_take_indices)
{
	static char *const bad[] = { "map:a",	     "map:a.size",	   "a.value",
				     "map:a.value[", "map:a.value[5...3]", "map:a.value[4294967296]" };
	struct map_term term;

	cr_assert_eq(map_term_parse(&(struct event_term){ "map:a.b.value[0,3...5]", "0x10" }, &term, &err), 0);
	cr_expect(strcmp(term.map, "a.b") == 0 && term.value == 16 && map_term_last_index(&term) == 5);
	for (uint32_t index = 0; index < 8; index++)
		cr_expect_eq(map_term_covers(&term, index), index == 0 || (index >= 3 && index <= 5));
	cr_assert_eq(map_term_parse(&(struct event_term){ "map:out.event[all]", "evt" }, &term, &err), 0);
	cr_expect(strcmp(term.event, "evt") == 0 && map_term_covers(&term, 99));
	for (size_t i = 0; i < ARRAY_SIZE(bad); i++)
		expect_error(map_term_parse(&(struct event_term){ bad[i], "1" }, &term, &err), ERROR_USAGE, "bad term");
}

Test(parse, spellings_of_newer_perfs)
{
	const struct event *events = parse("software/task-clock,period=5/u,cs:X,cs/cpu=1,cpu=4-5/,{faults,cs/cpu=2/}");

	cr_expect(event_is_software(&events[0].attr, PERF_COUNT_SW_TASK_CLOCK) && events[0].attr.exclude_kernel);
	cr_expect(event_is_software(&events[1].attr, PERF_COUNT_SW_CONTEXT_SWITCHES) && !events[1].cpus);
	cr_expect(events[2].cpus->words[0] == 0x32 && events[3].cpus->words[0] == 4 && events[4].cpus->words[0] == 4);
	expect_error(event_list_parse(list, "cs/cpu=8/", EVENT_SAMPLING, &err), ERROR_NO_CPU, "no CPU 8");
}

Test(parse, a_cpu_term_replaces_the_default_of_a_shared_pmu)
{
	event_machine_write(&machine, "sys/bus/event_source/devices/msr/cpumask", "0");

	const struct event *events = parse("msr/smi/,msr/smi,cpu=3/");

	cr_expect(events[0].cpus->words[0] == 1 && events[1].cpus->words[0] == 8);
	cr_expect_not(event_may_gain_cpu(&events[0], 3));
}

Test(parse, what_concerns_other_perf_commands_changes_nothing)
{
	const struct event *events = parse("cs:I,cs/nr=3,percore,metric-id=x/Ib");

	cr_expect_arr_eq(&events[0].attr, &events[1].attr, sizeof(events->attr));
}

Test(parse, any_pmu_takes_a_raw_code)
{
	const struct event *event = parse("msr/r4/");

	cr_expect(event->attr.type == 9 && event->attr.config == 4);
}

Test(parse, a_pmus_name_may_have_wildcards_or_lack_its_number)
{
	const char *spellings[] = { "uncore_imc/config=1/", "imc/config=1/", "uncore_imc_?/config=1/",
				    "imc_[01]/config=1/" };

	event_machine_write(&machine, "sys/bus/event_source/devices/uncore_imc_0/type", "20");
	event_machine_write(&machine, "sys/bus/event_source/devices/uncore_imc_1/type", "21");
	event_machine_write(&machine, "sys/bus/event_source/devices/uncore_imc_free_running_0/type", "22");
	event_machine_write(&machine, "sys/bus/event_source/devices/arm_spe_0/type", "23");
	for (size_t i = 0; i < ARRAY_SIZE(spellings); i++) {
		const struct event *events = parse(spellings[i]);

		cr_assert_eq(list->count, 2, "%s", spellings[i]);
		cr_expect(events[0].attr.type == 20 && events[1].attr.type == 21 && events[1].attr.config == 1);
	}
	expect_refused("arm*/config=1/", "hardware trace");
}
