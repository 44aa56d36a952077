#include "support/event_machine.h"
#include "task/proc/modules.h"

#include <criterion/criterion.h>
#include <stdio.h>

static int add_name(void *context, const struct perf_event_header *record)
{
	buf_printf(context, "%s ", (const char *)record + sizeof(struct record_mmap));
	return 0;
}

Test(modules, only_a_file_that_perf_takes_for_a_module_gives_its_path)
{
	char loaded[] = "a 16 0 - Live 0x1000\nb 16 0 - Live 0x2000\nc 16 0 - Live 0x3000\n"
			"d_e 16 0 - Live 0x4000\nf 16 0 - Live 0x5000\ng 16 0 - Live 0x6000\n";
	struct buf modules = { 0 }, names = { 0 };
	const struct record_sink sink = { .take = add_name, .context = &names };
	struct event_machine machine;
	char folder[sizeof(machine.root) + 1];

	event_machine_create(&machine, CORES_WITHOUT_PMU);
	event_machine_write(&machine, "modules.dep",
			    "/6.8/a.ko:\n/6.8/b.ko.gz: /6.8/a.ko\n/6.8/c.ko.xz:\n/6.8/d-e.ko.zst:\n/6.8/f.ko.lz4:");
	snprintf(folder, sizeof(folder), "%s/", machine.root);
	cr_assert_eq(modules_parse(loaded, &modules), 0);
	cr_assert_eq(modules_emit_from(folder, &modules, &sink), 0);
	cr_expect_str_eq(buf_text(&names), "/6.8/a.ko /6.8/b.ko.gz /6.8/c.ko.xz [d_e] [f] [g] ");
	buf_free(&modules);
	buf_free(&names);
	event_machine_destroy(&machine);
}
