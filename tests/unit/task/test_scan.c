#include "base/system/file.h"
#include "task/binary_id.h"
#include "task/module_watch.h"
#include "task/proc/task_file.h"
#include "task/scan.h"
#include "unit/task/feed.h"

#include <criterion/criterion.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

static const struct scan_options usual = { .tasks = true, .maps = true };
static struct feed feed;
static struct buf records;
static pid_t child;

static void set_up(void)
{
	feed = feed_create(TASK_LIMITS_DEFAULT);
}

static void tear_down(void)
{
	if (child > 0) {
		kill(child, SIGKILL);
		waitpid(child, NULL, 0);
	}
	task_table_destroy(feed.table);
	buf_free(&records);
}

TestSuite(scan, .init = set_up, .fini = tear_down, .timeout = 60);

static void *sleep_forever(void *argument)
{
	while (pause() < 0)
		continue;
	return argument;
}

/* Starts a child whose leader exits, with or without leaving a thread behind, and waits until it has. */
static uint32_t start_zombie(bool with_thread)
{
	struct proc_stat stat = { 0 };
	pthread_t thread;

	child = fork();
	if (child == 0) {
		prctl(PR_SET_NAME, "survivor");
		if (with_thread)
			pthread_create(&thread, NULL, sleep_forever, NULL);
		prctl(PR_SET_NAME, "zombie");
		syscall(SYS_exit, 0);
	}
	cr_assert_gt(child, 0);
	while (task_file_read_stat((uint32_t)child, (uint32_t)child, &records, &stat) == 0 && !stat.is_dead)
		usleep(1000);
	buf_truncate(&records, 0);
	return (uint32_t)child;
}

static bool holds(const struct buf *list, uint32_t number)
{
	for (size_t at = 0; at < list->size; at += sizeof(number))
		if (load_u32(list->data + at) == number)
			return true;
	return false;
}

Test(scan, a_dead_leaders_maps_come_from_a_live_thread)
{
	const uint32_t pid = start_zombie(true);
	const struct record_sink sink = feed_sink(&feed);
	uint32_t owner = 0;

	cr_assert_eq(scan_list_threads(pid, &records), 0);
	cr_assert_eq(records.size, 2 * sizeof(uint32_t));

	const uint32_t tid = load_u32(records.data + sizeof(uint32_t));
	cr_expect(scan_process_of(tid, &owner) == 0 && owner == pid);
	cr_assert_eq(scan_process(pid, &usual, &sink), 0);
	cr_expect_str_eq(feed_name(&feed, pid, pid), "zombie");
	cr_expect_str_eq(feed_name(&feed, pid, tid), "survivor");
	cr_expect(strstr(feed_path(&feed, pid, (uintptr_t)set_up), "/test_scan"));

	feed_exit(&feed, pid, tid);
	buf_truncate(&records, 0);
	task_table_list_processes(feed.table, &records);
	cr_expect_eq(records.size, 0);
}

Test(scan, a_process_that_has_just_died_keeps_the_maps_that_were_known)
{
	const uint32_t pid = start_zombie(false);
	const struct record_sink sink = feed_sink(&feed);

	feed_map(&feed, pid, 0x1000, 0x2000, "/known");
	cr_assert_eq(scan_process(pid, &usual, &sink), 0);
	cr_expect_str_eq(feed_name(&feed, pid, pid), "zombie");
	cr_expect_str_eq(feed_path(&feed, pid, 0x1000), "/known");
	task_table_list_processes(feed.table, &records);
	cr_expect_eq(records.size, 0);
}

Test(scan, a_missing_process_is_no_error)
{
	const struct record_sink sink = collecting_sink(&records);
	uint32_t pid;

	cr_expect_eq(scan_process(INT32_MAX, &usual, &sink), 0);
	cr_expect_eq(scan_list_threads(INT32_MAX, &records), -ESRCH);
	cr_expect_eq(scan_process_of(INT32_MAX, &pid), -ESRCH);
	cr_expect_eq(records.size, 0);
}

Test(scan, processes_whose_exits_were_lost_are_reported_gone)
{
	const uint32_t pid = (uint32_t)getpid();
	const struct record_sink sink = feed_sink(&feed);

	feed_rename(&feed, pid, pid, "here");
	feed_rename(&feed, INT32_MAX, INT32_MAX - 1, "gone");
	task_table_list_processes(feed.table, &records);
	cr_assert_eq(scan_report_gone(&records, &sink), 0);
	buf_truncate(&records, 0);
	task_table_list_processes(feed.table, &records);
	cr_expect(records.size == sizeof(pid) && holds(&records, pid));
}

Test(scan, lists)
{
	const uint32_t pid = start_zombie(true);

	cr_expect(scan_proc_is_ours());
	cr_expect(scan_list_processes(&records) == 0 && holds(&records, pid));
	buf_truncate(&records, 0);
	cr_expect(scan_list_user_processes(geteuid(), &records) == 0 && holds(&records, pid));
	buf_truncate(&records, 0);
	cr_expect(scan_list_user_processes(geteuid() + 1, &records) == 0 && !holds(&records, pid));
	buf_truncate(&records, 0);
	buf_append_u32(&records, (uint32_t)getppid());
	cr_assert_eq(scan_add_descendants(&records), 0);
	cr_expect(holds(&records, (uint32_t)getpid()) && holds(&records, pid));
	buf_truncate(&records, 0);
	buf_append_u32(&records, pid);
	cr_expect(scan_add_descendants(&records) == 0 && records.size == sizeof(pid));
}

Test(scan, options_choose_the_records)
{
	const uint32_t pid = (uint32_t)getpid();
	const struct record_sink to_table = feed_sink(&feed);
	const struct record_sink sink = collecting_sink(&records);
	struct task_mapping mapping;
	int fd = open("/proc/self/exe", O_RDONLY | O_CLOEXEC);

	cr_assert_eq(scan_process(pid, &(struct scan_options){ .tasks = true, .namespaces = true }, &sink), 0);
	cr_expect_eq(collected_count(&records, PERF_RECORD_MMAP2), 0);
	cr_expect_eq(collected_count(&records, PERF_RECORD_NAMESPACES), collected_count(&records, PERF_RECORD_COMM));

	cr_assert_eq(scan_process(pid, &usual, &to_table), 0);
	cr_expect_not(task_table_find_user(feed.table, pid, (uintptr_t)&usual, &mapping));
	cr_assert_eq(scan_process(pid, &(struct scan_options){ .maps = true, .data_maps = true }, &to_table), 0);
	cr_expect(task_table_find_user(feed.table, pid, (uintptr_t)&feed, &mapping) && !mapping.executable);
	cr_assert(task_table_find_user(feed.table, pid, (uintptr_t)set_up, &mapping) && mapping.executable);
	cr_expect_eq(binary_id_confirm(&(struct binary_id){ mapping.file, mapping.has_build_id }, fd), 0);
	file_close(&fd);
}

static uint64_t address_in(const struct buf *symbols, const char *line_end)
{
	const char *found = strstr(buf_text(symbols), line_end);

	return found ? strtoull(found - 2 * sizeof(void *), NULL, 16) : 0;
}

static void count_warning(void *context, enum note_level level, const char *text)
{
	*(int *)context += level == NOTE_WARNING && strstr(text, "kptr_restrict");
}

Test(scan, the_kernels_text_is_where_kallsyms_says_or_there_is_a_warning)
{
	const struct record_sink sink = feed_sink(&feed);
	struct task_mapping text;
	int warnings = 0;

	file_read("/proc/kallsyms", &records);

	const uint64_t start = address_in(&records, " T _stext\n");
	cr_assert_eq(scan_kernel(&usual, &sink, &(struct notifier){ count_warning, &warnings }), 0);
	cr_expect_eq(warnings, start == 0);
	cr_assert_eq(task_table_find_kernel(feed.table, start, &text), start != 0);
	if (start)
		cr_expect(is_kernel_text(text.path) && text.file_offset == text.start &&
			  text.end >= address_in(&records, " T _etext\n"));
}

Test(scan, modules_loaded_before_the_watch_are_not_new)
{
	const struct record_sink sink = collecting_sink(&records);
	struct module_watch *watch;

	cr_assert_eq(module_watch_create(&watch, NULL), 0);
	cr_expect_eq(module_watch_poll(watch, &sink), 0);
	cr_expect_eq(records.size, 0);
	module_watch_destroy(watch);
}
