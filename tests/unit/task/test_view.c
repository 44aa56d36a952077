#include "unit/task/feed.h"

#include <criterion/criterion.h>
#include <stdio.h>
#include <stdlib.h>

#define PIDS 24
#define VIEWS 8

static int64_t holds;

static void retain(void *context, void *attachment)
{
	(void)context;
	++*(int64_t *)attachment;
}

static void release(void *context, void *attachment)
{
	(void)context;
	--*(int64_t *)attachment;
}

static struct feed create(void)
{
	const struct feed feed = feed_create(TASK_LIMITS_DEFAULT);

	task_table_attach_with(feed.table, (struct attachment_hooks){ retain, release, NULL });
	return feed;
}

static const char *path_in(const struct task_view *view, uint32_t pid, uint64_t address)
{
	struct task_mapping mapping;

	return map_set_find(task_view_maps(view, pid), address, &mapping) ? mapping.path : "?";
}

/* Some share a leaf of the tree, and some only its root. */
static uint32_t pid_at(uint32_t index)
{
	return 1 + index % 4 + index / 4 * 700001;
}

static uint32_t draw(uint32_t *seed, uint32_t limit)
{
	return (uint32_t)rand_r(seed) % limit;
}

static void take_a_step(struct feed *feed, uint32_t *seed, uint32_t step)
{
	const uint32_t pid = pid_at(draw(seed, PIDS)), parent = pid_at(draw(seed, PIDS)), choice = draw(seed, 8);
	char path[16];

	snprintf(path, sizeof(path), "/%u", step);
	if (choice == 0 && pid != parent)
		feed_fork(feed, pid, pid, parent, parent);
	else if (choice == 1)
		feed_exec(feed, pid, "program");
	else if (choice == 2)
		feed_exit(feed, pid, pid);
	else if (choice == 3)
		feed_wait(feed, 200 * NS_PER_MS);
	else if (choice == 4)
		feed_scanned(feed, pid, pid, "scanned");
	else
		feed_map(feed, pid, 0x1000, 0x2000, path);
}

Test(view, stays_what_the_table_was_when_it_was_taken)
{
	static char expected[VIEWS][PIDS][16];
	struct task_view views[VIEWS] = { 0 };
	struct feed feed = create();
	uint32_t seed = 1;

	for (uint32_t step = 0; step < 4000; step++) {
		const uint32_t slot = step / 5 % VIEWS;

		take_a_step(&feed, &seed, step);
		if (step % 5)
			continue;
		for (uint32_t i = 0; i < PIDS && *expected[slot][i]; i++)
			cr_assert_str_eq(path_in(&views[slot], pid_at(i), 0x1000), expected[slot][i], "step %u", step);
		task_table_release_view(feed.table, &views[slot]);
		cr_assert_eq(task_table_take_view(feed.table, &views[slot]), 0);
		for (uint32_t i = 0; i < PIDS; i++)
			snprintf(expected[slot][i], sizeof(expected[slot][i]), "%s",
				 feed_path(&feed, pid_at(i), 0x1000));
	}
	for (size_t i = 0; i < VIEWS; i++)
		task_table_release_view(feed.table, &views[i]);
	task_table_destroy(feed.table);
}

static int apply_attached(void *context, const struct perf_event_header *record)
{
	const struct feed *feed = context;
	const int rc = task_table_apply_attached(feed->table, record, feed->now_ns, &holds);

	cr_expect_eq(task_table_attachment(feed->table, record), &holds);
	return rc;
}

Test(view, an_attachment_is_held_until_the_last_process_and_the_last_view_have_gone)
{
	const struct record_mmap2 map = { .header = { .type = PERF_RECORD_MMAP2, .misc = PERF_RECORD_MISC_USER },
					  .pid = 1,
					  .tid = 1,
					  .start = 0x1000,
					  .length = 0x1000 };
	struct feed feed = create();
	struct task_view view;

	record_emit(&(struct record_sink){ .take = apply_attached, .context = &feed }, &map.header, sizeof(map), "/a");
	feed_fork(&feed, 2, 2, 1, 1);
	feed_exit(&feed, 1, 1);
	cr_assert_eq(task_table_advance(feed.table, feed.now_ns += NS_PER_S), 0);
	cr_assert_eq(task_table_take_view(feed.table, &view), 0);
	feed_exit(&feed, 2, 2);
	cr_assert_eq(task_table_advance(feed.table, feed.now_ns += NS_PER_S), 0);
	cr_expect_eq(holds, 1);
	task_table_release_view(feed.table, &view);
	cr_expect_eq(holds, 0);
	task_table_destroy(feed.table);
}

Test(view, an_inode_with_another_recorders_flag_is_still_an_inode)
{
	const struct record_mmap2 map = {
		.header = { .type = PERF_RECORD_MMAP2, .misc = PERF_RECORD_MISC_USER | PERF_RECORD_MISC_MMAP_BUILD_ID },
		.pid = 1,
		.tid = 1,
		.start = 0x1000,
		.length = 0x1000,
		.file = { .major = 254, .inode = 77 },
	};
	struct feed feed = create();
	const struct record_sink sink = feed_sink(&feed);
	struct task_mapping found;

	record_emit(&sink, &map.header, sizeof(map), "/a");
	cr_expect(task_table_find_user(feed.table, 1, 0x1000, &found) && !found.has_build_id);
	task_table_destroy(feed.table);
}
