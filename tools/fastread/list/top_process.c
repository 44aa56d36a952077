#include "fastread/list/top_process.h"

#include <stdio.h>

void top_process_free(struct top_process *top)
{
	map64_free(&top->by_pid);
	buf_free(&top->counts);
	top->last = NULL;
}

static struct process_count *count_at(const struct top_process *top, const struct map64_slot *slot)
{
	return slot && slot->number ? (struct process_count *)(void *)(top->counts.data + slot->number - 1) : NULL;
}

static struct process_count *find_or_add(struct top_process *top, uint32_t pid)
{
	struct map64_slot *slot = map64_insert(&top->by_pid, pid);

	if (slot && !slot->number) {
		const size_t offset = top->counts.size;

		buf_append(&top->counts, &(struct process_count){ .pid = pid }, sizeof(struct process_count));
		slot->number = top->counts.failed ? 0 : offset + 1;
	}
	return count_at(top, slot);
}

bool top_process_count(struct top_process *top, const struct tasks *tasks, const struct sample *sample, bool is_wait)
{
	if (!sample->pid || sample->pid == UINT32_MAX)
		return true;
	if (!top->last || top->last->pid != sample->pid)
		top->last = find_or_add(top, sample->pid);

	struct process_count *process = top->last;
	if (!process)
		return false;
	++*(is_wait ? &process->waiting : &process->running);
	if (UNLIKELY(!process->is_name_current)) {
		const char *name = task_table_name(tasks->table, sample->pid, sample->pid);

		name = name ? name : task_table_name(tasks->table, sample->pid, sample->tid);
		snprintf(process->name, sizeof(process->name), "%s", name ? name : "");
		process->is_name_current = true;
	}
	return true;
}

void top_process_learn(struct top_process *top, const struct data_record *record)
{
	const struct record_comm *ids = (const void *)record->header; /* a FORK starts alike */

	if (record->header->type != PERF_RECORD_COMM && record->header->type != PERF_RECORD_FORK)
		return;

	struct process_count *process = count_at(top, map64_find(&top->by_pid, ids->pid));
	if (process)
		process->is_name_current = false;
}

const struct process_count *top_process_find(const struct top_process *top)
{
	const struct process_count *all = (const void *)top->counts.data, *best = NULL;

	for (size_t i = 0; i < top->counts.size / sizeof(*all); i++) {
		if (!best || all[i].running > best->running ||
		    (all[i].running == best->running && all[i].waiting > best->waiting))
			best = &all[i];
	}
	return best;
}
