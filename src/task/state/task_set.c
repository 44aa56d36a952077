#include "task/state/task_set.h"

#include <errno.h>
#include <stdlib.h>

/* Every remembered task is written into every rotated file, so a crowd of exited ones gets only the shortest grace. */
#define CROWDED_GRACE_NS (100 * NS_PER_MS)
#define EXITING_CROWD 1024
#define NAME_ONLY_CROWD 4096

static void enter_stage(struct task_set *set, struct task *task, enum task_stage stage)
{
	task->stage = stage;
	task->stage_ns = set->now_ns;
	list_append(&set->stages[stage], &task->in_stage);
}

static void change_stage(struct task_set *set, struct task *task, enum task_stage stage)
{
	list_remove(&set->stages[task->stage], &task->in_stage);
	enter_stage(set, task, stage);
}

static struct task *oldest_in(const struct task_set *set, enum task_stage stage)
{
	struct list_link *first = set->stages[stage].first;

	return first ? LIST_MEMBER(first, struct task, in_stage) : NULL;
}

void task_set_note_maps(struct task_set *set, uint32_t pid)
{
	set->missed_change |= set->publishes && !map64_insert(&set->unpublished, pid);
}

int task_set_publish(struct task_set *set)
{
	while (set->unpublished.count) {
		const uint32_t pid = (uint32_t)set->unpublished.slots[set->unpublished.count - 1].key;
		const struct task *leader = task_set_find(set, pid);

		if (pid_tree_set(&set->pool, &set->published, pid, leader ? leader->maps : NULL) < 0)
			return -ENOMEM;
		map64_remove(&set->unpublished, pid);
	}
	return set->missed_change ? -ENOMEM : 0;
}

static void keep_only_name(struct task_set *set, struct task *task)
{
	/* At once, as it may be to make room. */
	if (task == task->leader && pid_tree_set(&set->pool, &set->published, task->pid, NULL) < 0)
		set->missed_change = true;
	map_set_release(&set->pool, &task->maps);
	map_set_release(&set->pool, &task->maps_before_exec);
	free(task->namespaces);
	task->namespaces = NULL;
}

static void destroy_task(struct task_set *set, struct task *task)
{
	keep_only_name(set, task);
	list_remove(&set->stages[task->stage], &task->in_stage);
	map64_remove(&set->by_tid, task->tid);
	free(task);
}

void task_set_remove(struct task_set *set, struct task *task)
{
	if (task != task->leader) {
		task_set_mark_exited(set, task);
		list_remove(&task->leader->threads, &task->in_process);
	}
	for (struct list_link *link = task->threads.first; link;) {
		struct task *thread = LIST_MEMBER(link, struct task, in_process);

		link = link->next;
		destroy_task(set, thread);
	}
	destroy_task(set, task);
}

void task_set_free(struct task_set *set)
{
	size_t cursor = 0;

	pid_tree_release(&set->pool, &set->published);
	map64_free(&set->unpublished);
	for (const struct map64_slot *slot; (slot = map64_next(&set->by_tid, &cursor));) {
		keep_only_name(set, slot->pointer);
		free(slot->pointer);
	}
	map64_free(&set->by_tid);
	map_store_free(&set->pool.store);
}

/* leader is NULL for a new process. */
static struct task *add_task(struct task_set *set, struct task *leader, uint32_t tid)
{
	struct task *task = calloc(1, sizeof(*task));
	struct map64_slot *slot = task ? map64_insert(&set->by_tid, tid) : NULL;

	if (!slot) {
		free(task);
		return NULL;
	}
	slot->pointer = task;
	task->tid = tid;
	task->pid = leader ? leader->pid : tid;
	task->leader = leader ? leader : task;
	task->leader->live_count++;
	if (leader)
		list_append(&leader->threads, &task->in_process);
	enter_stage(set, task, STAGE_REPORTED);
	return task;
}

static struct task *find_or_evict(struct task_set *set, uint32_t pid, uint32_t tid)
{
	struct task *task = task_set_find(set, tid);

	if (!task || task->pid == pid)
		return task;
	task_set_remove(set, task);
	return NULL;
}

struct task *task_set_touch(struct task_set *set, uint32_t pid, uint32_t tid)
{
	struct task *leader = find_or_evict(set, pid, pid);

	if (!leader)
		leader = add_task(set, NULL, pid);
	if (!leader)
		return NULL;

	struct task *task = tid == pid ? leader : find_or_evict(set, pid, tid);
	if (!task)
		task = add_task(set, leader, tid);
	if (!task)
		return NULL;
	if (task->exited) {
		task->exited = false;
		leader->live_count++;
	}
	if (task->stage != STAGE_SCANNED)
		change_stage(set, task, STAGE_REPORTED);
	if (leader->stage != STAGE_SCANNED)
		change_stage(set, leader, STAGE_REPORTED);
	return task;
}

void task_set_mark_scanned(struct task_set *set, struct task *task)
{
	change_stage(set, task, STAGE_SCANNED);
}

void task_set_mark_exited(struct task_set *set, struct task *task)
{
	struct task *leader = task->leader;

	if (task->exited)
		return;
	task->exited = true;
	if (task != leader)
		change_stage(set, task, STAGE_NAME_ONLY);
	if (--leader->live_count == 0)
		change_stage(set, leader, STAGE_EXITING);
}

void task_set_end_threads(struct task_set *set, struct task *leader)
{
	for (struct list_link *link = leader->threads.first; link; link = link->next)
		task_set_mark_exited(set, LIST_MEMBER(link, struct task, in_process));
}

static struct task *next_expired(const struct task_set *set, enum task_stage stage, uint64_t grace_ns, size_t crowd)
{
	struct task *task = oldest_in(set, stage);

	if (set->stages[stage].count > crowd)
		grace_ns = CROWDED_GRACE_NS;
	return task && sub_or_zero(set->now_ns, task->stage_ns) > grace_ns ? task : NULL;
}

/* The task that is least missed, if the set is over a limit. */
static struct task *next_excess(const struct task_set *set)
{
	struct task *task = NULL;

	if (LIKELY(set->by_tid.count <= set->task_limit && set->pool.store.bytes <= set->map_bytes_limit))
		return NULL;
	for (enum task_stage stage = 0; stage < STAGE_COUNT && !task; stage++)
		task = oldest_in(set, stage);
	return task;
}

void task_set_advance(struct task_set *set, uint64_t now_ns)
{
	struct task *task;

	set->now_ns = set->pool.now_ns = now_ns;
	while ((task = next_expired(set, STAGE_EXITING, TASK_MAPS_GRACE_NS, EXITING_CROWD))) {
		keep_only_name(set, task);
		change_stage(set, task, STAGE_NAME_ONLY);
	}
	while ((task = next_expired(set, STAGE_NAME_ONLY, TASK_NAME_GRACE_NS, NAME_ONLY_CROWD)))
		task_set_remove(set, task);
	while ((task = next_excess(set))) {
		set->forgotten += task == task->leader ? task->live_count : !task->exited;
		task_set_remove(set, task);
	}
}
