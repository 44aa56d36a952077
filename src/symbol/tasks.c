#include "symbol/tasks.h"

#include <errno.h>

/*
 * Eight times the recorder's limit on a process's mappings. All that open a file then count as the process's first
 * ones, which map_set.c keeps longest: the recorder knew which of them have samples, but its records do not say.
 */
static int create_table(struct task_table **out)
{
	struct task_limits limits = TASK_LIMITS_DEFAULT;

	limits.mappings *= 8;
	return task_table_create_limited(out, limits);
}

int tasks_init(struct tasks *tasks, struct notifier notifier)
{
	*tasks = (struct tasks){ .notifier = notifier };
	return create_table(&tasks->table);
}

void tasks_free(struct tasks *tasks)
{
	task_table_destroy(tasks->table);
	tasks->table = NULL;
}

void tasks_forget(struct tasks *tasks)
{
	tasks->recording_number = 0;
	tasks->is_stale = true;
}

int tasks_begin(struct tasks *tasks, const struct recording *recording)
{
	const bool keeps_table = !tasks->is_stale && (!tasks->recording_number || !recording->info->by_fastrec);
	struct task_table *table;

	tasks->recording_number = recording->number;
	tasks->joins = recording->info->joins;
	tasks->is_stale = false;
	if (keeps_table)
		return 0;
	if (create_table(&table) < 0)
		return -ENOMEM;
	task_table_destroy(tasks->table);
	tasks->table = table;
	return 0;
}

int tasks_learn(struct tasks *tasks, const struct recording *recording, const struct data_record *record)
{
	const int rc = task_table_apply(tasks->table, record->header, record->sample.time_ns);

	if (tasks->has_warned || !task_table_usage(tasks->table).forgotten)
		return rc;
	tasks->has_warned = true;
	notify(&tasks->notifier, NOTE_WARNING,
	       "%s has more tasks or mappings than the task table holds, so some samples may lack names",
	       recording->name);
	return rc;
}
