/*
 * tasks.h - the task table as of the current record, over any number of recordings.
 *
 * Each file of fastrec's starts with synthesized records for all tasks that its samples need, exited ones included, and
 * no EXIT follows for those. So each file gets a new table, as does each part of a file that was joined from several.
 */
#ifndef FASTREC_SYMBOL_TASKS_H
#define FASTREC_SYMBOL_TASKS_H

#include "io/read/data_reader.h"
#include "io/read/recording.h"
#include "task/table.h"

struct tasks {
	struct task_table *table;
	struct notifier notifier;
	uint32_t recording_number;
	uint64_t joins;
	bool is_stale; /* see tasks_forget() */
	bool has_warned;
};

/* The notifier is warned once if the table overflows. Returns 0 or -ENOMEM. */
int tasks_init(struct tasks *tasks, struct notifier notifier);
void tasks_free(struct tasks *tasks); /* Zeroed memory is fine. */

/* The next record starts a recording, whatever its number, and that gets a new table. */
void tasks_forget(struct tasks *tasks);

/* Whether the current record is the first of a recording or of a joined part. tasks_begin() must then follow. */
static inline bool tasks_at_start(const struct tasks *tasks, const struct recording *recording)
{
	return tasks->recording_number != recording->number || tasks->joins != recording->info->joins;
}

/* Both return 0 or -ENOMEM. The second takes any record but a sample. */
int tasks_begin(struct tasks *tasks, const struct recording *recording);
int tasks_learn(struct tasks *tasks, const struct recording *recording, const struct data_record *record);

#endif
