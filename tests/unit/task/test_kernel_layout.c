#include "task/state/kernel_layout.h"
#include "task/task_records.h"
#include "unit/task/feed.h"

#include <criterion/criterion.h>
#include <stdio.h>

static struct kernel_layout layout = { .pool.set_limit = 8 };

static void load(uint64_t start, const char *path)
{
	const struct record_mmap map = { .header = { .type = PERF_RECORD_MMAP, .misc = PERF_RECORD_MISC_KERNEL },
					 .start = start,
					 .length = 16 };
	struct buf records = { 0 };
	const struct record_sink sink = collecting_sink(&records);

	cr_assert_eq(record_emit(&sink, &map.header, sizeof(map), path), 0);
	cr_assert_eq(kernel_layout_apply(&layout, (const void *)records.data), 0);
	buf_free(&records);
}

Test(kernel_layout, a_module_leaves_its_old_place_only_while_it_holds_it)
{
	struct task_mapping found;
	char path[32];

	load(0x100, "/moves.ko");
	for (uint32_t i = 0; i < 200; i++) {
		snprintf(path, sizeof(path), "/%u.ko", i);
		load(0x200, path);
	}
	cr_expect_leq(layout.places.count, 4 * layout.pool.set_limit);
	load(0x300, "/moves.ko");
	load(0x400, "/198.ko");
	cr_expect_not(kernel_layout_find(&layout, 0x100, &found));
	cr_assert(kernel_layout_find(&layout, 0x200, &found));
	cr_expect_str_eq(found.path, "/199.ko");
	kernel_layout_free(&layout);
}
