/*
 * feed.h - makes up the kernel's records for a task table, and collects the records that others make up.
 */
#ifndef FASTREC_TESTS_UNIT_CORE_TASK_FEED_H
#define FASTREC_TESTS_UNIT_CORE_TASK_FEED_H

#include "task/table.h"

#define FEED_SAMPLE_TYPE (PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_IDENTIFIER)

/* A table, and the time at which records reach it. */
struct feed {
	struct task_table *table;
	uint64_t now_ns;
};

struct feed feed_create(struct task_limits limits);
struct record_sink feed_sink(struct feed *feed);

/* A new table that knows only what this one emits. */
struct feed feed_reopen(const struct feed *feed);

void feed_wait(struct feed *feed, uint64_t delay_ns);
void feed_fork(struct feed *feed, uint32_t pid, uint32_t tid, uint32_t parent_pid, uint32_t parent_tid);
void feed_scanned(struct feed *feed, uint32_t pid, uint32_t tid, const char *name);
void feed_exit(struct feed *feed, uint32_t pid, uint32_t tid);
void feed_rename(struct feed *feed, uint32_t pid, uint32_t tid, const char *name);
void feed_exec(struct feed *feed, uint32_t pid, const char *name);

/* The file offset is the start. The mapping is of the kernel if the pid is -1, and of data if the path has "data". */
void feed_map(struct feed *feed, uint32_t pid, uint64_t start, uint64_t end, const char *path);
void feed_symbol(struct feed *feed, uint64_t start, uint32_t length, uint16_t flags, const char *name);

/* Both return "?" for what is unknown. */
const char *feed_name(const struct feed *feed, uint32_t pid, uint32_t tid);
const char *feed_path(const struct feed *feed, uint32_t pid, uint64_t address);

/* A sink that appends to the buffer. */
struct record_sink collecting_sink(struct buf *records);

/* Visits the collected records of one type: start with *cursor = 0 and stop at NULL. */
const void *collected_next(const struct buf *records, uint32_t type, size_t *cursor);
size_t collected_count(const struct buf *records, uint32_t type);

#endif
