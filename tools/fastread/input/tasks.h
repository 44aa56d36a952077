/*
 * tasks.h - the task table as of a stream's current record.
 *
 * Each file of fastrec's opens with all that its samples need, tasks that have exited included, and no EXIT follows for
 * those. So each gets a new table, as does each part of a file that was joined from several.
 */
#ifndef FASTREAD_INPUT_TASKS_H
#define FASTREAD_INPUT_TASKS_H

#include "fastread/input/stream.h"
#include "task/table.h"

struct tasks {
	struct task_table *table;
	uint32_t file_number;
	uint64_t joins;
	bool has_warned;
};

/* Returns 0 or -ENOMEM. tasks_free() takes zeroed memory too. */
int tasks_init(struct tasks *tasks);
void tasks_free(struct tasks *tasks);

/* Whether the current record is the first of an input or of a joined part. tasks_begin() must then follow. */
static inline bool tasks_at_opening(const struct tasks *tasks, const struct stream *stream)
{
	return tasks->file_number != stream->file_number || tasks->joins != stream->info->joins;
}

/* Both stop the stream if memory runs out. The second takes any record but a sample. */
void tasks_begin(struct tasks *tasks, struct stream *stream);
void tasks_learn(struct tasks *tasks, struct stream *stream, const struct data_record *record);

#endif
