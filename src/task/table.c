#include "task/table.h"

#include "task/state/cgroup_names.h"
#include "task/state/kernel_layout.h"
#include "task/state/task_set.h"

#include <errno.h>
#include <stdlib.h>

#define NAMESPACES_MAX 16

/* A child shows in /proc before the kernel stamps its FORK, so a scan of it can come first by this much. */
#define SCAN_LEAD_NS NS_PER_S

struct task_table {
	struct task_set tasks;
	struct kernel_layout kernel;
	struct cgroup_names cgroups;
};

int task_table_create_limited(struct task_table **out, struct task_limits limits)
{
	struct task_table *table = calloc(1, sizeof(*table));

	if (!table)
		return -ENOMEM;
	table->tasks.task_limit = limits.tasks;
	table->tasks.map_bytes_limit = limits.mapping_bytes;
	table->tasks.pool.set_limit = limits.mappings;
	table->kernel.pool.set_limit = limits.mappings;
	table->cgroups.limit = limits.cgroups;
	*out = table;
	return 0;
}

int task_table_create(struct task_table **out)
{
	return task_table_create_limited(out, TASK_LIMITS_DEFAULT);
}

void task_table_destroy(struct task_table *table)
{
	if (!table)
		return;
	task_set_free(&table->tasks);
	kernel_layout_free(&table->kernel);
	cgroup_names_free(&table->cgroups);
	free(table);
}

/* 0 is the idle task or one outside our pid namespace, and -1 one that has been reaped. */
static bool is_task(uint32_t pid, uint32_t tid)
{
	return pid != 0 && pid != UINT32_MAX && tid != 0 && tid != UINT32_MAX;
}

static struct task *find_task(const struct task_set *tasks, uint32_t pid, uint32_t tid)
{
	struct task *task = task_set_find(tasks, tid);

	return task && task->pid == pid ? task : NULL;
}

static void set_name(struct task *task, const char *name)
{
	const size_t length = strnlen(name, sizeof(task->name) - 1);

	memmove(task->name, name, length);
	task->name[length] = 0;
	task->named = true;
}

static void note_change(const struct task_set *tasks, struct task *task)
{
	task->changed_ns = max_u64(task->changed_ns, tasks->now_ns);
	task->leader->active_ns = max_u64(task->leader->active_ns, tasks->now_ns);
}

static int apply_scanned_fork(struct task_set *tasks, const struct record_task *fork)
{
	struct task *task = task_set_touch(tasks, fork->pid, fork->tid);

	if (!task)
		return -ENOMEM;
	task_set_mark_scanned(tasks, task);
	if (task != task->leader)
		return 0;

	/* The threads that still exist are about to be revived. The others may have samples yet to come. */
	task_set_end_threads(tasks, task);
	map_set_release(&tasks->pool, &task->maps);
	map_set_release(&tasks->pool, &task->maps_before_exec);
	task_set_note_maps(tasks, task->pid);
	task->parent_pid = fork->parent_pid;
	return 0;
}

static bool was_just_scanned(const struct task_set *tasks, const struct task *task)
{
	return task->stage == STAGE_SCANNED && !task->exited && task->stage_ns + SCAN_LEAD_NS >= tasks->now_ns;
}

static int apply_fork(struct task_set *tasks, const struct record_task *fork)
{
	const struct task *parent = find_task(tasks, fork->parent_pid, fork->parent_tid);
	struct task *child = task_set_find(tasks, fork->tid);

	if (child && child->pid == fork->pid && was_just_scanned(tasks, child) && !(parent && parent->named))
		return 0;
	if (child)
		task_set_remove(tasks, child);
	child = task_set_touch(tasks, fork->pid, fork->tid);
	if (!child)
		return -ENOMEM;

	parent = find_task(tasks, fork->parent_pid, fork->parent_tid);
	if (parent && parent->named)
		set_name(child, parent->name);
	note_change(tasks, child);
	if (child == child->leader) {
		const struct task *process = find_task(tasks, fork->parent_pid, fork->parent_pid);

		child->replaced_ns = tasks->now_ns;
		child->parent_pid = fork->parent_pid;
		child->maps = process ? map_set_share(process->maps) : NULL;
		task_set_note_maps(tasks, child->pid);
	}
	return 0;
}

static int apply_fork_or_exit(struct task_set *tasks, const struct perf_event_header *record)
{
	const struct record_task *change = (const void *)record;

	if (record->size < sizeof(*change) || !is_task(change->pid, change->tid))
		return 0;
	if (record->type == PERF_RECORD_FORK)
		return record->misc & PERF_RECORD_MISC_FORK_EXEC ? apply_scanned_fork(tasks, change)
								 : apply_fork(tasks, change);

	struct task *task = find_task(tasks, change->pid, change->tid);
	if (!task)
		return 0;
	if (record->misc & EXIT_MISC_WHOLE_PROCESS)
		task_set_end_threads(tasks, task);
	task_set_mark_exited(tasks, task);
	note_change(tasks, task);
	if (!task->leader->live_count)
		task->leader->replaced_ns = tasks->now_ns;
	return 0;
}

static int apply_comm(struct task_set *tasks, const struct perf_event_header *record)
{
	const struct record_comm *comm = (const void *)record;
	const char *name = record_string(record, sizeof(*comm));

	if (!name || !is_task(comm->pid, comm->tid))
		return 0;

	struct task *task = task_set_touch(tasks, comm->pid, comm->tid);
	if (!task)
		return -ENOMEM;
	set_name(task, name);
	note_change(tasks, task);
	if ((record->misc & PERF_RECORD_MISC_COMM_EXEC) && task == task->leader) {
		/* A thread that execs takes over the leader's tid, and no EXIT is sent for the one that it had. */
		task_set_end_threads(tasks, task);
		map_set_release(&tasks->pool, &task->maps_before_exec);
		task->maps_before_exec = task->maps;
		task->maps = NULL;
		task_set_note_maps(tasks, task->pid);
		task->exec_ns = task->replaced_ns = tasks->now_ns;
	}
	return 0;
}

static int apply_user_map(struct task_set *tasks, const struct perf_event_header *record)
{
	const struct record_mmap *ids = (const void *)record;
	const uint32_t mode = record->misc & PERF_RECORD_MISC_CPUMODE_MASK;
	struct map_description map;

	if (mode == PERF_RECORD_MISC_GUEST_KERNEL || mode == PERF_RECORD_MISC_GUEST_USER ||
	    !map_describe(record, &map) || !is_task(ids->pid, ids->tid))
		return 0;

	struct task *task = task_set_touch(tasks, ids->pid, ids->tid);
	if (!task)
		return -ENOMEM;
	task->leader->active_ns = max_u64(task->leader->active_ns, tasks->now_ns);
	task_set_note_maps(tasks, task->pid);
	return map_set_add(&tasks->pool, &task->leader->maps, &map, MAP_KEEP_BOTH_ENDS);
}

static int apply_namespaces(struct task_set *tasks, const struct perf_event_header *record)
{
	const struct record_namespaces *spaces = (const void *)record;

	if (record->size < sizeof(*spaces) || spaces->count > NAMESPACES_MAX || !is_task(spaces->pid, spaces->tid))
		return 0;

	const size_t size = sizeof(*spaces) + spaces->count * sizeof(spaces->links[0]);
	if (record->size < size)
		return 0;

	struct task *task = task_set_touch(tasks, spaces->pid, spaces->tid);
	struct record_namespaces *copy = task ? malloc(size) : NULL;
	if (!copy)
		return -ENOMEM;
	memcpy(copy, spaces, size);
	copy->header.size = (uint16_t)size;
	free(task->namespaces);
	task->namespaces = copy;
	return 0;
}

int task_table_apply(struct task_table *table, const struct perf_event_header *record, uint64_t time_ns)
{
	task_set_advance(&table->tasks, time_ns);
	table->kernel.pool.now_ns = time_ns;
	switch (record->type) {
	case PERF_RECORD_FORK:
	case PERF_RECORD_EXIT:
		return apply_fork_or_exit(&table->tasks, record);
	case PERF_RECORD_COMM:
		return apply_comm(&table->tasks, record);
	case PERF_RECORD_MMAP:
	case PERF_RECORD_MMAP2:
		return is_kernel_record(record) ? kernel_layout_apply(&table->kernel, record)
						: apply_user_map(&table->tasks, record);
	case PERF_RECORD_NAMESPACES:
		return apply_namespaces(&table->tasks, record);
	case PERF_RECORD_KSYMBOL:
		return kernel_layout_apply(&table->kernel, record);
	case PERF_RECORD_BPF_EVENT:
		return kernel_layout_apply_program(&table->kernel, record);
	case PERF_RECORD_CGROUP:
		return cgroup_names_apply(&table->cgroups, record);
	default:
		return 0;
	}
}

void task_table_attach_with(struct task_table *table, struct attachment_hooks hooks)
{
	table->tasks.pool.store.hooks = table->kernel.pool.store.hooks = hooks;
	table->tasks.publishes = true;
}

int task_table_apply_attached(struct task_table *table, const struct perf_event_header *record, uint64_t time_ns,
			      void *attachment)
{
	table->tasks.pool.attachment = table->kernel.pool.attachment = attachment;

	const int rc = task_table_apply(table, record, time_ns);
	table->tasks.pool.attachment = table->kernel.pool.attachment = NULL;
	return rc;
}

static void *attachment_in(const struct map_set *set, const struct map_description *map)
{
	struct task_mapping found;
	const bool is_it = map_set_find(set, map->start, &found) && found.start == map->start &&
			   memcmp(&found.file, &map->file, sizeof(map->file)) == 0;

	return is_it ? found.attachment : NULL;
}

void *task_table_attachment(const struct task_table *table, const struct perf_event_header *record)
{
	struct map_description map;

	if (record->type == PERF_RECORD_KSYMBOL || !map_describe(record, &map))
		return NULL;
	if (is_kernel_record(record))
		return attachment_in(is_kernel_text(map.path) ? table->kernel.text : table->kernel.modules, &map);

	const struct task *leader = task_set_find(&table->tasks, ((const struct record_mmap *)record)->pid);
	void *attachment = leader ? attachment_in(leader->maps, &map) : NULL;
	return attachment || !leader ? attachment : attachment_in(leader->maps_before_exec, &map);
}

int task_table_take_view(struct task_table *table, struct task_view *out)
{
	const int rc = task_set_publish(&table->tasks);

	*out = (struct task_view){ pid_tree_share(table->tasks.published), map_set_share(table->kernel.text),
				   map_set_share(table->kernel.modules) };
	return rc;
}

void task_table_release_view(struct task_table *table, struct task_view *view)
{
	pid_tree_release(&table->tasks.pool, &view->processes);
	map_set_release(&table->kernel.pool, &view->kernel_text);
	map_set_release(&table->kernel.pool, &view->modules);
}

int task_table_advance(struct task_table *table, uint64_t time_ns)
{
	task_set_advance(&table->tasks, time_ns);
	return task_set_publish(&table->tasks);
}

static bool is_task_outdated(const struct task_set *tasks, const struct perf_event_header *record, uint64_t read_ns)
{
	const bool is_change = record->type == PERF_RECORD_FORK || record->type == PERF_RECORD_EXIT;
	const struct record_comm *ids = (const void *)record; /* MMAP2 and NAMESPACES start alike */
	const uint32_t tid = is_change ? ((const struct record_task *)record)->tid : ids->tid;
	const struct task *leader = task_set_find(tasks, ids->pid), *task = task_set_find(tasks, tid);
	struct map_description map;

	if (leader && (leader == leader->leader ? leader->replaced_ns : leader->changed_ns) > read_ns)
		return true;
	if (map_describe(record, &map))
		return leader && map_set_has_newer(leader->maps, &map, read_ns);
	/* A leader's FORK or EXIT speaks for all of its threads and mappings. */
	if (is_change && tid == ids->pid)
		return leader && leader->active_ns > read_ns;
	return task && task->changed_ns > read_ns;
}

bool task_table_is_outdated(const struct task_table *table, const struct perf_event_header *record, uint64_t read_ns)
{
	struct map_description map;

	if (record->type == PERF_RECORD_KSYMBOL)
		return map_describe(record, &map) && map_set_has_newer(table->kernel.symbols, &map, read_ns);
	if (record->type == PERF_RECORD_CGROUP || record->type == PERF_RECORD_BPF_EVENT || is_kernel_record(record))
		return false;
	return is_task_outdated(&table->tasks, record, read_ns);
}

int task_table_cover_old_maps(struct task_table *table, const struct perf_event_header *record,
			      const struct record_sink *to)
{
	const struct record_mmap *ids = (const void *)record;
	struct map_description map;

	if (record->type != PERF_RECORD_MMAP2 || !map_describe(record, &map) || strcmp(map.path, "[vdso]") != 0)
		return 0;

	struct task *leader = find_task(&table->tasks, ids->pid, ids->pid);
	if (!leader)
		return 0;

	const struct record_sink sink = sink_for_task(to, ids->pid, ids->pid);
	const int rc = map_set_emit_covers(leader->maps_before_exec, leader->maps, ids->pid, &sink);
	map_set_release(&table->tasks.pool, &leader->maps_before_exec);
	return rc;
}

/* perf drops a thread when a FORK names its tid as a process, so a parent whose pid has been reused goes unnamed. */
static uint32_t parent_to_name(const struct task_set *tasks, const struct task *task)
{
	if (task != task->leader)
		return task->pid;

	const struct task *parent = task_set_find(tasks, task->parent_pid);
	return !parent || (parent == parent->leader && parent != task) ? task->parent_pid : 0;
}

/* A thread without a name gets no FORK, from which a reader would give it its parent's. */
static int emit_thread(const struct task_set *tasks, const struct task *task, const struct record_sink *to)
{
	const struct record_sink sink = sink_for_task(to, task->pid, task->tid);
	int rc = 0;

	if (task->named) {
		rc = emit_fork(&sink, parent_to_name(tasks, task));
		/* Until an exec has finished, call chains still lead into the program that called it. */
		if (rc == 0)
			rc = map_set_emit(task->maps_before_exec, task->pid, task->tid, &sink);
		if (rc == 0)
			rc = emit_comm(&sink, task->maps_before_exec ? PERF_RECORD_MISC_COMM_EXEC : 0, task->name);
	}
	if (rc == 0 && task->namespaces)
		rc = record_emit(&sink, &task->namespaces->header, task->namespaces->header.size, NULL);
	return rc ? rc : map_set_emit(task->maps, task->pid, task->tid, &sink);
}

static int emit_process(struct task_set *tasks, struct task *leader, const struct record_sink *sink)
{
	if (!leader->live_count || sub_or_zero(tasks->now_ns, leader->exec_ns) > TASK_MAPS_GRACE_NS)
		map_set_release(&tasks->pool, &leader->maps_before_exec);

	int rc = emit_thread(tasks, leader, sink);
	for (struct list_link *link = leader->threads.first; link && rc == 0; link = link->next)
		rc = emit_thread(tasks, LIST_MEMBER(link, struct task, in_process), sink);
	return rc;
}

int task_table_emit(struct task_table *table, uint64_t time_ns, const struct record_sink *sink)
{
	struct task_set *tasks = &table->tasks;
	int rc = kernel_layout_emit(&table->kernel, sink);

	if (rc == 0)
		rc = cgroup_names_emit(&table->cgroups, sink);
	task_set_advance(tasks, time_ns);

	/* Long-lived processes first: they are the parents of the rest. */
	for (size_t stage = STAGE_COUNT; stage-- > 0;) {
		for (struct list_link *link = tasks->stages[stage].first; link && rc == 0; link = link->next) {
			struct task *task = LIST_MEMBER(link, struct task, in_stage);

			if (task == task->leader)
				rc = emit_process(tasks, task, sink);
		}
	}
	return rc;
}

void task_table_list_processes(const struct task_table *table, struct buf *out)
{
	size_t cursor = 0;

	for (const struct map64_slot *slot; (slot = map64_next(&table->tasks.by_tid, &cursor));) {
		const struct task *task = slot->pointer;

		if (task->live_count)
			buf_append_u32(out, task->pid);
	}
}

struct task_table_usage task_table_usage(const struct task_table *table)
{
	return (struct task_table_usage){
		.tasks = table->tasks.by_tid.count,
		.mapping_bytes = table->tasks.pool.store.bytes,
		.cgroups = table->cgroups.by_id.count,
		.forgotten = table->tasks.forgotten + table->tasks.pool.forgotten + table->kernel.pool.forgotten +
			     table->cgroups.forgotten,
	};
}

const char *task_table_name(const struct task_table *table, uint32_t pid, uint32_t tid)
{
	const struct task *task = find_task(&table->tasks, pid, tid);

	if (task)
		return task->named ? task->name : NULL;
	return pid == 0 && tid == 0 ? "swapper" : NULL;
}

bool task_table_find_user(const struct task_table *table, uint32_t pid, uint64_t address, struct task_mapping *out)
{
	const struct task *leader = task_set_find(&table->tasks, pid);

	return leader && map_set_find(leader->maps, address, out);
}

bool task_table_find_kernel(const struct task_table *table, uint64_t address, struct task_mapping *out)
{
	return kernel_layout_find(&table->kernel, address, out);
}
