#include "task/state/task_set.h"
#include "task/task_records.h"
#include "unit/task/feed.h"

#include <criterion/criterion.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#define EXPECT_NAME(feed, pid, tid, name) cr_expect_str_eq(feed_name(feed, pid, tid), name)
#define EXPECT_PATH(feed, pid, address, path) cr_expect_str_eq(feed_path(feed, pid, address), path)

enum {
	SHELL = 10
};

static struct feed feed;
static struct buf records;

static void start_with(struct task_limits limits)
{
	task_table_destroy(feed.table);
	feed = feed_create(limits);
	feed_scanned(&feed, SHELL, SHELL, "sh");
	feed_map(&feed, SHELL, 0x1000, 0x2000, "/bin/sh");
}

static void set_up(void)
{
	start_with(TASK_LIMITS_DEFAULT);
}

static void tear_down(void)
{
	task_table_destroy(feed.table);
	buf_free(&records);
}

static void rotate(void)
{
	const struct feed next = feed_reopen(&feed);

	task_table_destroy(feed.table);
	feed = next;
}

static void collect_opening(void)
{
	const struct record_sink sink = collecting_sink(&records);

	buf_truncate(&records, 0);
	cr_assert_eq(task_table_emit(feed.table, feed.now_ns, &sink), 0);
}

static size_t live_processes(void)
{
	buf_truncate(&records, 0);
	task_table_list_processes(feed.table, &records);
	return records.size / sizeof(uint32_t);
}

static void outlast_grace(void)
{
	feed_wait(&feed, TASK_MAPS_GRACE_NS + 1);
	feed_wait(&feed, TASK_NAME_GRACE_NS + 1);
}

TestSuite(table, .init = set_up, .fini = tear_down);

Test(table, a_child_takes_the_forking_threads_name_and_its_own_copy_of_the_maps)
{
	feed_fork(&feed, SHELL, 11, SHELL, SHELL);
	feed_rename(&feed, SHELL, 11, "worker");
	feed_fork(&feed, 20, 20, SHELL, 11);
	feed_map(&feed, 20, 0x3000, 0x4000, "/child.so");
	feed_map(&feed, SHELL, 0x1000, 0x2000, "/parent.so");
	for (int pass = 0; pass < 2; pass++, rotate()) {
		EXPECT_NAME(&feed, SHELL, SHELL, "sh");
		EXPECT_NAME(&feed, 20, 20, "worker");
		EXPECT_PATH(&feed, 20, 0x1000, "/bin/sh");
		EXPECT_PATH(&feed, 20, 0x3000, "/child.so");
		EXPECT_PATH(&feed, SHELL, 0x1000, "/parent.so");
		EXPECT_PATH(&feed, SHELL, 0x3000, "?");
	}
}

Test(table, an_exec_by_another_thread_leaves_only_the_leader)
{
	feed_fork(&feed, SHELL, 11, SHELL, SHELL);
	feed_exit(&feed, SHELL, SHELL);
	feed_exec(&feed, SHELL, "ls");
	feed_map(&feed, SHELL, 0x5000, 0x6000, "/bin/ls");
	EXPECT_PATH(&feed, SHELL, 0x1000, "?");
	outlast_grace();
	EXPECT_NAME(&feed, SHELL, SHELL, "ls");
	EXPECT_NAME(&feed, SHELL, 11, "?");
	EXPECT_PATH(&feed, SHELL, 0x5000, "/bin/ls");
	feed_exit(&feed, SHELL, SHELL);
	cr_expect_eq(live_processes(), 0);
}

Test(table, a_file_that_opens_during_an_exec_has_the_callers_maps_too)
{
	feed_exec(&feed, SHELL, "ls");
	feed_map(&feed, SHELL, 0x5000, 0x6000, "/bin/ls");
	collect_opening();
	cr_expect_eq(collected_count(&records, PERF_RECORD_MMAP2), 2);
	rotate();
	EXPECT_PATH(&feed, SHELL, 0x1000, "?");
	feed_wait(&feed, TASK_MAPS_GRACE_NS + 1);
	collect_opening();
	cr_expect_eq(collected_count(&records, PERF_RECORD_MMAP2), 1);
}

Test(table, a_setuid_exec_revives_the_process)
{
	feed_exit(&feed, SHELL, SHELL);
	feed_exec(&feed, SHELL, "su");
	outlast_grace();
	EXPECT_NAME(&feed, SHELL, SHELL, "su");
	cr_expect_eq(live_processes(), 1);
}

Test(table, a_process_outlives_its_leader)
{
	feed_fork(&feed, SHELL, 11, SHELL, SHELL);
	feed_exit(&feed, SHELL, SHELL);
	feed_exit(&feed, SHELL, SHELL);
	outlast_grace();
	EXPECT_PATH(&feed, SHELL, 0x1000, "/bin/sh");
	cr_expect_eq(live_processes(), 1);
	feed_exit(&feed, SHELL, 11);
	outlast_grace();
	cr_expect_eq(task_table_usage(feed.table).tasks, 0);
	cr_expect_eq(task_table_usage(feed.table).mapping_bytes, 0);
}

Test(table, an_exited_process_loses_its_maps_and_later_its_name)
{
	const size_t maps[] = { 1, 0, 0 };
	const size_t names[] = { 1, 1, 0 };
	const uint64_t delays_ns[] = { TASK_MAPS_GRACE_NS, 1, TASK_NAME_GRACE_NS + 1 };

	feed_exit(&feed, SHELL, SHELL);
	for (size_t i = 0; i < ARRAY_SIZE(delays_ns); i++) {
		feed.now_ns += delays_ns[i];
		collect_opening();
		cr_expect_eq(collected_count(&records, PERF_RECORD_MMAP2), maps[i]);
		cr_expect_eq(collected_count(&records, PERF_RECORD_COMM), names[i]);
	}
}

Test(table, a_reused_id_keeps_nothing_of_its_last_owner)
{
	feed_fork(&feed, 20, 20, SHELL, SHELL);
	feed_exec(&feed, 20, "old");
	feed_map(&feed, 20, 0x5000, 0x6000, "/old");
	feed_fork(&feed, 20, 21, 20, 20);
	feed_fork(&feed, 20, 22, 20, 20);
	feed_exit(&feed, 20, 20);
	feed_fork(&feed, 21, 21, SHELL, SHELL);
	feed_fork(&feed, 20, 20, SHELL, SHELL);
	outlast_grace();
	EXPECT_NAME(&feed, 20, 20, "sh");
	EXPECT_NAME(&feed, 21, 21, "sh");
	EXPECT_NAME(&feed, 20, 22, "?");
	EXPECT_PATH(&feed, 20, 0x5000, "?");
	feed_fork(&feed, SHELL, 20, SHELL, SHELL);
	EXPECT_NAME(&feed, 20, 20, "?");
	EXPECT_PATH(&feed, 20, 0x1000, "?");
}

Test(table, a_parent_whose_pid_is_now_a_thread_is_not_named)
{
	feed_fork(&feed, 20, 20, SHELL, SHELL);
	feed_fork(&feed, 30, 30, 20, 20);
	feed_fork(&feed, SHELL, 20, SHELL, SHELL);
	collect_opening();
	cr_assert_eq(collected_count(&records, PERF_RECORD_FORK), 3);

	size_t cursor = 0;
	for (const struct record_task *fork; (fork = collected_next(&records, PERF_RECORD_FORK, &cursor));)
		cr_expect_neq(fork->parent_pid, 20);
}

Test(table, a_scan_replaces_what_was_known)
{
	feed_fork(&feed, SHELL, 11, SHELL, SHELL);
	feed_fork(&feed, SHELL, 12, SHELL, SHELL);
	feed_scanned(&feed, SHELL, SHELL, "new");
	feed_scanned(&feed, SHELL, 12, "kept");
	EXPECT_PATH(&feed, SHELL, 0x1000, "?");
	EXPECT_NAME(&feed, SHELL, 11, "sh");
	outlast_grace();
	EXPECT_NAME(&feed, SHELL, SHELL, "new");
	EXPECT_NAME(&feed, SHELL, 11, "?");
	EXPECT_NAME(&feed, SHELL, 12, "kept");
}

Test(table, a_fork_from_an_unknown_parent_spares_only_a_child_just_scanned)
{
	feed_fork(&feed, SHELL, SHELL, 99, 99);
	EXPECT_NAME(&feed, SHELL, SHELL, "sh");
	EXPECT_PATH(&feed, SHELL, 0x1000, "/bin/sh");
	feed_wait(&feed, 2 * NS_PER_S);
	feed_fork(&feed, SHELL, SHELL, 99, 99);
	EXPECT_NAME(&feed, SHELL, SHELL, "?");
	EXPECT_PATH(&feed, SHELL, 0x1000, "?");
	collect_opening();
	cr_expect_eq(records.size, 0);
}

Test(table, idle_and_reaped_tasks_are_not_processes)
{
	feed_exec(&feed, 0, "foreign");
	feed_map(&feed, 0, 0x1000, 0x2000, "/foreign");
	feed_fork(&feed, UINT32_MAX, UINT32_MAX, SHELL, SHELL);
	EXPECT_NAME(&feed, 0, 0, "swapper");
	cr_expect_eq(task_table_usage(feed.table).tasks, 1);
}

Test(table, new_maps_trim_old_ones_as_a_page_table_would)
{
	enum {
		PAGES = 64
	};
	char model[PAGES][16] = { 0 };

	srand(1);
	feed_exec(&feed, SHELL, "sh");
	for (int round = 0; round < 2000; round++) {
		const size_t first = (size_t)rand() % PAGES;
		const size_t end = min_u64(first + 1 + (size_t)rand() % 12, PAGES);
		struct task_mapping found;

		for (size_t page = first; page < end; page++)
			snprintf(model[page], sizeof(model[page]), "/%d", round);
		feed_map(&feed, SHELL, first << 12, end << 12, model[first]);
		if (round % 7 == 0)
			feed_fork(&feed, 20, 20, SHELL, SHELL);
		if (round % 50 == 0)
			rotate();
		for (size_t page = 0; page < PAGES; page++) {
			const bool mapped = task_table_find_user(feed.table, SHELL, page << 12 | 0xfff, &found);

			if (mapped ? strcmp(found.path, model[page]) != 0 || found.file_offset != found.start
				   : model[page][0] != 0)
				cr_assert_fail("round %d, page %zu", round, page);
		}
	}
}

Test(table, kernel_modules_and_symbols_nest)
{
	feed_map(&feed, KERNEL_PID, 0x1000, UINT64_MAX, "[kernel.kallsyms]_text");
	feed_map(&feed, KERNEL_PID, 0x4000, 0x8000, "[first]");
	feed_map(&feed, KERNEL_PID, 0x6000, 0x7000, "[second]");
	feed_map(&feed, KERNEL_PID, 0x9000, 0xa000, "[moved]");
	feed_map(&feed, KERNEL_PID, 0xb000, 0xc000, "[moved]");
	feed_symbol(&feed, 0x4100, 0x10, 0, "bpf_prog_live");
	feed_symbol(&feed, 0x4200, 0x10, 0, "bpf_prog_gone");
	feed_symbol(&feed, 0x4200, 0x10, PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER, "bpf_prog_gone");
	for (int pass = 0; pass < 2; pass++, rotate()) {
		EXPECT_PATH(&feed, KERNEL_PID, 0xfff, "?");
		EXPECT_PATH(&feed, KERNEL_PID, 0x4100, "bpf_prog_live");
		EXPECT_PATH(&feed, KERNEL_PID, 0x4200, "[first]");
		EXPECT_PATH(&feed, KERNEL_PID, 0x6000, "[second]");
		EXPECT_PATH(&feed, KERNEL_PID, 0x7000, "[kernel.kallsyms]_text");
		EXPECT_PATH(&feed, KERNEL_PID, 0x9000, "[kernel.kallsyms]_text");
		EXPECT_PATH(&feed, KERNEL_PID, 0xb000, "[moved]");
	}
}

Test(table, namespaces_open_a_file)
{
	const struct record_sink sink = feed_sink(&feed);
	const uint64_t words[] = { PERF_RECORD_NAMESPACES, (uint64_t)SHELL << 32 | SHELL, 1, 4, 4026531832 };
	size_t cursor = 0;

	cr_assert_eq(record_emit(&sink, (const void *)words, sizeof(words), NULL), 0);
	collect_opening();

	const struct record_namespaces *spaces = collected_next(&records, PERF_RECORD_NAMESPACES, &cursor);
	cr_assert_not_null(spaces);
	cr_expect_eq(spaces->header.size, sizeof(words) + record_trailer_size(FEED_SAMPLE_TYPE));
	cr_expect_arr_eq(&spaces->pid, &words[1], sizeof(words) - 8);
}

Test(table, records_cut_short_are_not_read_past_their_end)
{
	const struct task_table_usage before = task_table_usage(feed.table);

	for (uint32_t type = 0; type < 32; type++) {
		for (size_t size = 8; size < (type == PERF_RECORD_FORK ? 32 : 96); size += 8) {
			struct perf_event_header *record = malloc(size);

			memset(record, 1, size);
			*record = (struct perf_event_header){ .type = type, .size = (uint16_t)size };
			cr_expect_eq(task_table_apply(feed.table, record, feed.now_ns), 0);
			free(record);
		}
	}
	cr_expect_eq(task_table_usage(feed.table).tasks, before.tasks);
	cr_expect_eq(task_table_usage(feed.table).mapping_bytes, before.mapping_bytes);
	cr_expect_eq(task_table_usage(feed.table).cgroups, 0);
}

static int refuse(void *context, const struct perf_event_header *record)
{
	(void)record;
	++*(int *)context;
	return -ENOSPC;
}

Test(table, emitting_stops_at_the_sinks_error)
{
	int calls = 0;
	const struct record_sink sink = { .take = refuse, .context = &calls };

	feed_fork(&feed, 20, 20, SHELL, SHELL);
	cr_expect_eq(task_table_emit(feed.table, feed.now_ns, &sink), -ENOSPC);
	cr_expect_eq(calls, 1);
}

static void run_short_processes(uint32_t first_pid, uint32_t count, bool exits_are_lost)
{
	for (uint32_t pid = first_pid; pid < first_pid + count; pid++) {
		feed.now_ns += 200 * NS_PER_US;
		feed_fork(&feed, pid, pid, SHELL, SHELL);
		feed_exec(&feed, pid, "true");
		feed_map(&feed, pid, 0x1000, 0x2000, "/bin/true");
		if (!exits_are_lost)
			feed_exit(&feed, pid, pid);
	}
}

Test(table, memory_is_flat_over_many_short_processes)
{
	run_short_processes(100, 10000, false);

	const struct task_table_usage early = task_table_usage(feed.table);
	run_short_processes(10100, 90000, false);

	const struct task_table_usage late = task_table_usage(feed.table);
	cr_expect_eq(late.tasks, early.tasks);
	cr_expect_eq(late.mapping_bytes, early.mapping_bytes);
	cr_expect_eq(late.forgotten, 0);
}

Test(table, lost_exits_cost_no_more_than_the_limits_and_spare_old_processes)
{
	const struct task_limits limits[] = { { .tasks = 100, .mappings = 8, .mapping_bytes = GIB },
					      { .tasks = 100000, .mappings = 8, .mapping_bytes = 16 * KIB } };

	for (size_t i = 0; i < ARRAY_SIZE(limits); i++) {
		start_with(limits[i]);
		run_short_processes(100, 1000, true);
		feed_wait(&feed, 0);

		const struct task_table_usage usage = task_table_usage(feed.table);
		cr_expect_leq(usage.tasks, limits[i].tasks);
		cr_expect_leq(usage.mapping_bytes, limits[i].mapping_bytes);
		cr_expect_eq(usage.forgotten + usage.tasks, 1001);
		EXPECT_PATH(&feed, SHELL, 0x1000, "/bin/sh");
		EXPECT_PATH(&feed, 1099, 0x1000, "/bin/true");
	}
}

Test(table, churning_maps_push_out_neither_programs_nor_the_newest)
{
	start_with((struct task_limits){ .tasks = 10, .mappings = 64, .mapping_bytes = GIB });
	for (uint64_t page = 10; page < 1000; page++)
		feed_map(&feed, SHELL, page << 12, (page + 1) << 12, page % 2 ? "//anon" : "/data");
	collect_opening();
	cr_expect_leq(collected_count(&records, PERF_RECORD_MMAP2), 64);
	cr_expect_eq(collected_count(&records, PERF_RECORD_MMAP2) + task_table_usage(feed.table).forgotten, 991);
	EXPECT_PATH(&feed, SHELL, 0x1000, "/bin/sh");
	EXPECT_PATH(&feed, SHELL, 999 << 12, "//anon");
}

Test(table, churning_cgroups_push_out_neither_scanned_ones_nor_the_newest)
{
	start_with((struct task_limits){ .tasks = 10, .mappings = 8, .mapping_bytes = GIB, .cgroups = 8 });

	const struct record_sink sink = feed_sink(&feed);
	cr_assert_eq(emit_cgroup(&sink, 1, 0, "/renamed"), 0);
	cr_assert_eq(emit_cgroup(&sink, 1, CGROUP_MISC_SCANNED, "/system"), 0);
	for (uint64_t id = 2; id <= 100; id++)
		cr_assert_eq(emit_cgroup(&sink, id, 0, "/job"), 0);
	collect_opening();

	size_t cursor = 0;
	const struct record_cgroup *cgroup = collected_next(&records, PERF_RECORD_CGROUP, &cursor);
	cr_expect_str_eq(cgroup->path, "/system");
	for (uint64_t id = 94; id <= 100; id++) {
		cgroup = collected_next(&records, PERF_RECORD_CGROUP, &cursor);
		cr_expect(cgroup && cgroup->id == id);
	}
	cr_expect_eq(collected_count(&records, PERF_RECORD_CGROUP), 8);
}

Test(table, the_end_of_an_exec_covers_what_is_left_of_the_old_files)
{
	static const uint64_t expected[][2] = { { 0x1000, 0x2800 }, { 0x2c00, 0x3000 }, { 0x6000, 0x7000 } };
	const struct record_sink sink = collecting_sink(&records);
	const struct record_mmap2 map = { .header.type = PERF_RECORD_MMAP2, .pid = SHELL, .tid = SHELL, .length = 1 };
	struct buf vdso = { 0 };
	const struct record_sink vdso_sink = collecting_sink(&vdso);
	size_t cursor = 0;

	cr_assert_eq(record_emit(&vdso_sink, &map.header, sizeof(map), "[vdso]"), 0);
	feed_map(&feed, SHELL, 0x2000, 0x3000, "/lib/libc.so");
	feed_map(&feed, SHELL, 0x4000, 0x5000, "//anon");
	feed_map(&feed, SHELL, 0x6000, 0x7000, "/lib/ld.so");
	feed_exec(&feed, SHELL, "ls");
	feed_map(&feed, SHELL, 0x2800, 0x2c00, "/bin/ls");
	for (size_t time = 0; time < 2; time++)
		cr_assert_eq(task_table_cover_old_maps(feed.table, (void *)vdso.data, &sink), 0);
	buf_free(&vdso);
	cr_assert_eq(collected_count(&records, PERF_RECORD_MMAP2), ARRAY_SIZE(expected));
	for (size_t i = 0; i < ARRAY_SIZE(expected); i++) {
		const struct record_mmap2 *cover = collected_next(&records, PERF_RECORD_MMAP2, &cursor);

		cr_expect(cover->start == expected[i][0] && cover->start + cover->length == expected[i][1]);
		cr_expect(cover->pid == SHELL && (cover->header.misc & PERF_RECORD_MISC_MMAP_DATA));
	}
}
