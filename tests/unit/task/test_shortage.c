#include "base/time/clock.h"
#include "symbol/live/binaries.h"
#include "task/elf_id.h"
#include "task/module_watch.h"
#include "task/proc/cgroup_tree.h"
#include "task/proc/modules.h"
#include "task/scan.h"
#include "unit/task/feed.h"

#include <criterion/criterion.h>
#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <sys/mount.h>
#include <sys/resource.h>
#include <unistd.h>

static struct buf records, warnings;
static struct rlimit usual_limit;
static struct record_sink sink;
static uint32_t pid;

static void keep_warning(void *context, enum note_level level, const char *text)
{
	if (level == NOTE_WARNING)
		buf_printf(context, "%s\n", text);
}

static const struct notifier notifier = { keep_warning, &warnings };

static void set_up(void)
{
	cr_assert_eq(getrlimit(RLIMIT_NOFILE, &usual_limit), 0);
	sink = collecting_sink(&records);
	pid = (uint32_t)getpid();
}

static void end_shortage(void)
{
	setrlimit(RLIMIT_NOFILE, &usual_limit);
}

static void tear_down(void)
{
	end_shortage();
	buf_free(&records);
	buf_free(&warnings);
}

TestSuite(shortage, .init = set_up, .fini = tear_down, .timeout = 60);

/* Leaves no descriptor to be had, or one. */
static void begin_shortage(bool leave_one)
{
	const int lowest_free = open("/", O_PATH | O_CLOEXEC);

	close(lowest_free);
	setrlimit(RLIMIT_NOFILE, &(struct rlimit){ (rlim_t)lowest_free + leave_one, usual_limit.rlim_max });
}

Test(shortage, is_not_taken_for_what_has_gone_or_is_hidden)
{
	const struct scan_options options = { .tasks = true, .maps = true };
	struct build_id id;

	begin_shortage(false);

	const int codes[] = {
		scan_process(pid, &options, &sink),
		scan_list_processes(&records),
		scan_list_threads(pid, &records),
		scan_list_user_processes(geteuid(), &records),
		scan_process_of(pid, &(uint32_t){ 0 }),
		scan_add_descendants(&records),
		scan_kernel(&options, &sink, &notifier),
		modules_list(&records),
		cgroup_tree_emit(&sink),
		build_id_from_kernel("[kernel.kallsyms]", &id),
	};
	end_shortage();
	for (size_t i = 0; i < ARRAY_SIZE(codes); i++)
		cr_expect_eq(codes[i], -EMFILE, "call %zu gave %d", i, codes[i]);
	cr_expect_str_empty(buf_text(&warnings), "it was blamed on kptr_restrict");
}

Test(shortage, a_build_id_is_warned_of_once_and_read_later)
{
	const struct record_clock clock = record_clock_of(CLOCK_MONOTONIC);
	const struct record_mmap2 *map;
	struct binaries *binaries;
	const _Atomic bool hurry = false;
	struct binary_id id;
	struct error err;
	size_t cursor = 0;

	cr_assert_eq(scan_process(pid, &(struct scan_options){ .maps = true }, &sink), 0);
	while ((map = collected_next(&records, PERF_RECORD_MMAP2, &cursor)) && !strstr(map->path, "/libc."))
		continue;
	cr_assert_not_null(map);
	cr_assert_eq(
		binaries_create(&binaries, &(struct binaries_config){ .clock = &clock, .notifier = &notifier }, &err),
		0);
	begin_shortage(false);

	struct mapped_binary *binary = binaries_hold(binaries, &map->header, record_clock_now(&clock));
	bool is_known = false;
	for (int i = 0; i < 3; i++) {
		is_known |= binaries_identify(binaries, binary, &hurry, &id);
		binaries_retain(binaries, binary);
		binaries_release(binaries, binary);
	}
	end_shortage();
	cr_expect_not(is_known);
	while (!binaries_identify(binaries, binary, &hurry, &id)) {
		binaries_retain(binaries, binary);
		binaries_release(binaries, binary);
	}
	cr_expect(id.has_build_id);
	binaries_release(binaries, binary);
	binaries_destroy(binaries);
	cr_expect_str_eq(buf_text(&warnings), "cannot read a binary: too many open files, so files lack its build id "
					      "until a retry succeeds; raise `ulimit -n`\n");
}

Test(shortage, a_module_is_warned_of_once_and_reported_later)
{
	struct module_watch *watch;

	if (unshare(CLONE_NEWNS) < 0 || mount("none", "/", NULL, MS_REC | MS_PRIVATE, NULL) < 0 ||
	    mount("none", "/proc", "tmpfs", 0, NULL) < 0)
		cr_skip_test("needs root, to make up /proc/modules");

	FILE *list = fopen("/proc/modules", "we");
	fputs("made_up 4096 0 - Live 0xffffffffc0000000\n", list);
	fclose(list);
	begin_shortage(false);

	const int created = module_watch_create(&watch, &notifier);

	const int codes[] = { module_watch_poll(watch, &sink), module_watch_poll(watch, &sink) };
	end_shortage();

	const int later = module_watch_poll(watch, &sink);
	module_watch_destroy(watch);
	umount("/proc");
	cr_expect(created == 0 && codes[0] == -EMFILE && codes[1] == -EMFILE && later == 0);
	cr_expect_eq(collected_count(&records, PERF_RECORD_MMAP), 1);
	cr_expect_str_eq(buf_text(&warnings), "cannot read the list of modules: too many open files, so samples in new "
					      "ones lack symbols until a retry succeeds; raise `ulimit -n`\n");
}
