#include "unit/task/feed.h"

#include "task/task_records.h"

#include <criterion/criterion.h>

struct feed feed_create(struct task_limits limits)
{
	struct feed feed = { .now_ns = 100 * NS_PER_S };

	cr_assert_eq(task_table_create_limited(&feed.table, limits), 0);
	return feed;
}

static int apply(void *context, const struct perf_event_header *record)
{
	const struct feed *feed = context;

	return task_table_apply(feed->table, record, feed->now_ns);
}

struct record_sink feed_sink(struct feed *feed)
{
	return (struct record_sink){ .take = apply, .context = feed, .sample_type = FEED_SAMPLE_TYPE };
}

struct feed feed_reopen(const struct feed *feed)
{
	struct feed copy = feed_create(TASK_LIMITS_DEFAULT);
	const struct record_sink sink = feed_sink(&copy);

	copy.now_ns = feed->now_ns;
	cr_assert_eq(task_table_emit(feed->table, feed->now_ns, &sink), 0);
	return copy;
}

static void give(struct feed *feed, const struct perf_event_header *fixed, size_t size, const char *name)
{
	const struct record_sink sink = feed_sink(feed);

	if (record_emit(&sink, fixed, size, name) < 0)
		cr_assert_fail("the table refused a record");
}

void feed_wait(struct feed *feed, uint64_t delay_ns)
{
	const struct perf_event_header sample = { .type = PERF_RECORD_SAMPLE };

	feed->now_ns += delay_ns;
	give(feed, &sample, sizeof(sample), NULL);
}

void feed_fork(struct feed *feed, uint32_t pid, uint32_t tid, uint32_t parent_pid, uint32_t parent_tid)
{
	const struct record_task fork = { { .type = PERF_RECORD_FORK }, pid, parent_pid, tid, parent_tid, 0 };

	give(feed, &fork.header, sizeof(fork), NULL);
}

static void give_comm(struct feed *feed, uint32_t pid, uint32_t tid, uint16_t misc, const char *name)
{
	const struct record_comm comm = { .header = { .type = PERF_RECORD_COMM, .misc = misc },
					  .pid = pid,
					  .tid = tid };

	give(feed, &comm.header, sizeof(comm), name);
}

void feed_scanned(struct feed *feed, uint32_t pid, uint32_t tid, const char *name)
{
	const struct record_task fork = { .header = { .type = PERF_RECORD_FORK, .misc = PERF_RECORD_MISC_FORK_EXEC },
					  .pid = pid,
					  .tid = tid };

	give(feed, &fork.header, sizeof(fork), NULL);
	give_comm(feed, pid, tid, 0, name);
}

void feed_exit(struct feed *feed, uint32_t pid, uint32_t tid)
{
	const struct record_task exit = { .header.type = PERF_RECORD_EXIT, .pid = pid, .tid = tid };

	give(feed, &exit.header, sizeof(exit), NULL);
}

void feed_rename(struct feed *feed, uint32_t pid, uint32_t tid, const char *name)
{
	give_comm(feed, pid, tid, 0, name);
}

void feed_exec(struct feed *feed, uint32_t pid, const char *name)
{
	give_comm(feed, pid, pid, PERF_RECORD_MISC_COMM_EXEC, name);
}

void feed_map(struct feed *feed, uint32_t pid, uint64_t start, uint64_t end, const char *path)
{
	struct record_mmap2 map = { .header = { .type = PERF_RECORD_MMAP2, .misc = PERF_RECORD_MISC_USER },
				    .pid = pid,
				    .tid = pid,
				    .start = start,
				    .length = end - start,
				    .file_offset = start };

	if (pid == KERNEL_PID)
		map.header = (struct perf_event_header){ .type = PERF_RECORD_MMAP, .misc = PERF_RECORD_MISC_KERNEL };
	if (strstr(path, "data"))
		map.header.misc |= PERF_RECORD_MISC_MMAP_DATA;
	give(feed, &map.header, pid == KERNEL_PID ? sizeof(struct record_mmap) : sizeof(map), path);
}

void feed_symbol(struct feed *feed, uint64_t start, uint32_t length, uint16_t flags, const char *name)
{
	const struct record_ksymbol symbol = { .header.type = PERF_RECORD_KSYMBOL,
					       .address = start,
					       .length = length,
					       .type = PERF_RECORD_KSYMBOL_TYPE_BPF,
					       .flags = flags };

	give(feed, &symbol.header, sizeof(symbol), name);
}

const char *feed_name(const struct feed *feed, uint32_t pid, uint32_t tid)
{
	const char *name = task_table_name(feed->table, pid, tid);

	return name ? name : "?";
}

const char *feed_path(const struct feed *feed, uint32_t pid, uint64_t address)
{
	struct task_mapping mapping;
	const bool found = pid == KERNEL_PID ? task_table_find_kernel(feed->table, address, &mapping)
					     : task_table_find_user(feed->table, pid, address, &mapping);

	return found ? mapping.path : "?";
}

static int collect(void *context, const struct perf_event_header *record)
{
	buf_append(context, record, record->size);
	return 0;
}

struct record_sink collecting_sink(struct buf *records)
{
	return (struct record_sink){ .take = collect, .context = records, .sample_type = FEED_SAMPLE_TYPE };
}

const void *collected_next(const struct buf *records, uint32_t type, size_t *cursor)
{
	while (*cursor < records->size) {
		const struct perf_event_header *record = (const void *)(records->data + *cursor);

		*cursor += record->size;
		if (record->type == type)
			return record;
	}
	return NULL;
}

size_t collected_count(const struct buf *records, uint32_t type)
{
	size_t count = 0;

	for (size_t cursor = 0; collected_next(records, type, &cursor);)
		count++;
	return count;
}
