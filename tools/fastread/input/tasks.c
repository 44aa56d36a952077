#include "fastread/input/tasks.h"

int tasks_init(struct tasks *tasks)
{
	*tasks = (struct tasks){ 0 };
	return task_table_create(&tasks->table);
}

void tasks_free(struct tasks *tasks)
{
	task_table_destroy(tasks->table);
	tasks->table = NULL;
}

void tasks_begin(struct tasks *tasks, struct stream *stream)
{
	const bool is_unused = !tasks->file_number;
	struct task_table *table;

	tasks->file_number = stream->file_number;
	tasks->joins = stream->info->joins;
	if (is_unused || !stream->info->by_fastrec)
		return;
	if (task_table_create(&table) < 0) {
		stream_no_memory(stream);
		return;
	}
	task_table_destroy(tasks->table);
	tasks->table = table;
}

void tasks_learn(struct tasks *tasks, struct stream *stream, const struct data_record *record)
{
	if (task_table_apply(tasks->table, record->header, record->sample.time_ns) < 0)
		stream_no_memory(stream);
	if (tasks->has_warned || !task_table_usage(tasks->table).forgotten)
		return;
	tasks->has_warned = true;
	console_warn(stream->console,
		     "%s has more tasks or mappings than the task table holds, so some samples may lack names",
		     stream->name);
}
