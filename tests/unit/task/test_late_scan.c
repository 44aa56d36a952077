/* A scan that read /proc at READ_NS, and whose records come after newer ones. */
#include "task/task_records.h"
#include "unit/task/feed.h"

#include <criterion/criterion.h>
#include <sys/mman.h>

#define READ_NS (5 * NS_PER_S)

enum {
	SERVER = 10,
	THREAD
};

static struct feed feed;

static void set_up(void)
{
	feed = feed_create(TASK_LIMITS_DEFAULT);
	feed.now_ns = NS_PER_S;
	feed_scanned(&feed, SERVER, SERVER, "stale");
	feed_map(&feed, SERVER, 0x9000, 0xa000, "/unmapped");
	feed.now_ns = READ_NS + 1;
}

static void tear_down(void)
{
	task_table_destroy(feed.table);
}

TestSuite(late_scan, .init = set_up, .fini = tear_down);

static int apply_unless_outdated(void *context, const struct perf_event_header *record)
{
	(void)context;
	return task_table_is_outdated(feed.table, record, READ_NS) ? 0 : task_table_apply(feed.table, record, READ_NS);
}

static void deliver_scan(void)
{
	const struct record_sink sink = { .take = apply_unless_outdated, .sample_type = FEED_SAMPLE_TYPE };
	const struct record_sink leader = sink_for_task(&sink, SERVER, SERVER),
				 thread = sink_for_task(&sink, SERVER, THREAD);

	cr_assert(emit_fork(&leader, 1) == 0 && emit_comm(&leader, 0, "server") == 0);
	cr_assert(emit_fork(&thread, SERVER) == 0 && emit_comm(&thread, 0, "worker") == 0);
	for (uint64_t start = 0x1000; start <= 0x2000; start += 0x1000) {
		const struct record_mmap2 map = { .header = { .type = PERF_RECORD_MMAP2,
							      .misc = PERF_RECORD_MISC_USER },
						  .pid = SERVER,
						  .tid = SERVER,
						  .start = start,
						  .length = 0x1000,
						  .protection = PROT_EXEC };

		cr_assert_eq(record_emit(&leader, &map.header, sizeof(map), "/scanned"), 0);
	}
}

static void expect(const char *leader, const char *thread, const char *low, const char *high)
{
	cr_expect_str_eq(feed_name(&feed, SERVER, SERVER), leader);
	cr_expect_str_eq(feed_name(&feed, SERVER, THREAD), thread);
	cr_expect_str_eq(feed_path(&feed, SERVER, 0x1000), low);
	cr_expect_str_eq(feed_path(&feed, SERVER, 0x2000), high);
}

Test(late_scan, replaces_everything_if_nothing_has_happened_since)
{
	deliver_scan();
	expect("server", "worker", "/scanned", "/scanned");
	cr_expect_str_eq(feed_path(&feed, SERVER, 0x9000), "?");
}

Test(late_scan, keeps_newer_mappings_and_names)
{
	feed_map(&feed, SERVER, 0x2000, 0x3000, "/newer");
	feed_map(&feed, SERVER, 0x5000, 0x6000, "/apart");
	feed_rename(&feed, SERVER, THREAD, "renamed");
	deliver_scan();
	expect("server", "renamed", "/scanned", "/newer");
	cr_expect_str_eq(feed_path(&feed, SERVER, 0x5000), "/apart");
}

Test(late_scan, says_nothing_of_a_program_that_an_exec_has_replaced)
{
	feed_exec(&feed, SERVER, "other");
	deliver_scan();
	expect("other", "?", "?", "?");
}

Test(late_scan, undoes_no_exit)
{
	struct buf alive = { 0 };

	feed_exit(&feed, SERVER, SERVER);
	deliver_scan();
	task_table_list_processes(feed.table, &alive);
	cr_expect_eq(alive.size, 0);
	buf_free(&alive);
}
