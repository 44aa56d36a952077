#include "base/arch.h"
#include "io/format/sample.h"
#include "unit/core/event/fixture.h"

#include <unistd.h>

TestSuite(fields, .init = start_uniform, .fini = finish);

static int open_first(void)
{
	const int fd = event_open(list, 0, &event_site_self, &err);

	return fd < 0 ? fd : close(fd);
}

Test(fields, branch_counters_are_dropped_where_the_kernel_lacks_them)
{
	struct event_options options = { 0 };

	cr_assert_eq(event_parse_branch_filter("u,counter", &options.branch_type, &err), 0);
	cr_expect_eq(options.branch_type, PERF_SAMPLE_BRANCH_USER | BRANCH_COUNTERS);
	configure("cycles", options);
	cr_expect(open_first() == 0 && machine.last_attr.branch_sample_type == options.branch_type);
	configure("cs", options);
	expect_error(open_first(), ERROR_FAILED, "branch counters need");

	machine.version = 607;
	configure("cycles", options);
	cr_assert_eq(open_first(), 0, "%s", err.text);
	cr_expect_eq(machine.last_attr.branch_sample_type, PERF_SAMPLE_BRANCH_USER | PERF_SAMPLE_BRANCH_ANY);
	expect_note(&machine.warnings, "without the counters of branches");
}

Test(fields, the_parser_steps_over_branch_counters)
{
	const struct perf_event_attr attr = { .sample_type = PERF_SAMPLE_BRANCH_STACK | PERF_SAMPLE_STACK_USER,
					      .branch_sample_type = PERF_SAMPLE_BRANCH_ANY | BRANCH_COUNTERS };
	const struct {
		struct perf_event_header header;
		uint64_t branch_count, branches[2][3], counters[2], stack_size, stack[2], stack_used;
	} record = { .header.size = sizeof(record), .branch_count = 2, .stack_size = 16, .stack_used = 8 };
	struct sample sample;

	cr_assert(sample_parse(&attr, &record.header, &sample));
	cr_expect(sample.stack == (const uint8_t *)record.stack && sample.stack_used == 8);
}

static int refuse_simd(const struct perf_event_attr *attr, const struct event_site *site)
{
	(void)site;
	return attr->sample_regs_intr & arch_all_simd_registers() ? -EINVAL : 0;
}

Test(fields, all_registers_include_xmm_where_the_event_can_give_them)
{
	struct event_options options = { 0 };

	cr_assert_eq(event_parse_interrupt_registers(NULL, &options.interrupt_regs, &err), 0);

	const struct event *events = configure("cycles:P,cycles,cs:p", options);

	cr_expect_eq(events[0].attr.sample_regs_intr, arch_all_registers() | arch_all_simd_registers());
	cr_expect_eq(events[1].attr.sample_regs_intr, arch_all_registers());
	cr_expect_eq(events[2].attr.sample_regs_intr, arch_all_registers());
	machine.veto = refuse_simd;
	cr_assert_eq(open_first(), 0, "%s", err.text);
	cr_expect(events[0].attr.sample_regs_intr == arch_all_registers() && events[0].attr.precise_ip == 3);
}

Test(fields, xmm_registers_that_are_named_are_never_dropped)
{
	struct event_options options = { 0 };

	if (!arch_all_simd_registers())
		cr_skip_test("this architecture has no XMM registers");
	cr_assert_eq(event_parse_interrupt_registers("ax,xmm0,XMM15", &options.interrupt_regs, &err), 0);
	cr_expect_eq(options.interrupt_regs, UINT64_C(0xc000000300000001));
	expect_error(event_parse_registers("xmm0", &options.user_regs, &err), ERROR_USAGE, "unknown register");
	machine.veto = refuse_simd;
	configure("cycles:p", options);
	expect_error(open_first(), ERROR_FAILED, "XMM registers need");
}
