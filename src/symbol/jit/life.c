#include "symbol/jit/life.h"

#include "base/time/clock.h"
#include "task/mapping_path.h"

#include <stdlib.h>

#define EXIT_GRACE_NS NS_PER_S /* other threads and late samples follow the leader's EXIT */

static void release(struct life *life)
{
	while (life && --life->references == 0) {
		struct life *parent = life->parent;

		free(life->dump_path);
		free(life);
		life = parent;
	}
}

/* Its children may still need what it was. */
static void retire(const struct lives *lives, struct life *life)
{
	if (!life)
		return;
	lives->free_listing(life->listing);
	life->listing = NULL;
	release(life);
}

void lives_clear(struct lives *lives)
{
	size_t cursor = 0;

	for (const struct map64_slot *slot; (slot = map64_next(&lives->by_pid, &cursor));)
		retire(lives, slot->pointer);
	map64_free(&lives->by_pid);
}

static struct life *find(const struct lives *lives, uint32_t pid)
{
	const struct map64_slot *slot = map64_find(&lives->by_pid, pid);

	return slot ? slot->pointer : NULL;
}

static struct life *begin(struct lives *lives, uint32_t pid)
{
	struct life *life = malloc(sizeof(*life));
	struct map64_slot *slot = life ? map64_insert(&lives->by_pid, pid) : NULL;

	if (!slot) {
		free(life);
		lives->failed = true;
		return NULL;
	}
	*life = (struct life){ .pid = pid, .references = 1, .part = lives->part };
	retire(lives, slot->pointer);
	slot->pointer = life;
	return life;
}

struct life *lives_get(struct lives *lives, uint32_t pid)
{
	struct life *life = find(lives, pid);

	if (!life)
		return begin(lives, pid);
	life->part = lives->part;
	return life;
}

static void learn_fork(struct lives *lives, const struct record_task *task, uint64_t time_ns)
{
	if (task->pid == task->parent_pid || task->pid != task->tid)
		return;
	/* A made-up FORK says only that the process is there. */
	if (!time_ns || (task->header.misc & PERF_RECORD_MISC_FORK_EXEC)) {
		if (find(lives, task->pid))
			lives_get(lives, task->pid);
		return;
	}

	struct life *parent = find(lives, task->parent_pid);
	struct life *child = begin(lives, task->pid);
	if (!child)
		return;
	child->fork_ns = time_ns;
	child->has_code = parent && parent->has_code;
	if (!child->has_code || parent->ancestors == LIFE_MAX_ANCESTORS)
		return;
	child->parent = parent;
	child->ancestors = parent->ancestors + 1;
	parent->references++;
}

static void learn_exec(struct lives *lives, uint32_t pid, uint64_t time_ns)
{
	const struct life *old = find(lives, pid);
	const uint64_t fork_ns = old ? old->fork_ns : 0;
	struct life *life = begin(lives, pid);

	if (!life)
		return;
	life->fork_ns = fork_ns;
	life->exec_ns = time_ns;
}

static void learn_exit(const struct lives *lives, const struct record_task *task, uint64_t time_ns)
{
	struct life *life = task->pid == task->tid ? find(lives, task->pid) : NULL;

	if (!life)
		return;
	life->has_exited = true;
	life->active_ns = time_ns;
}

static void learn_dump(struct lives *lives, uint32_t pid, const char *path, uint64_t inode, uint64_t time_ns)
{
	struct life *life = jitdump_pid_of(path) ? lives_get(lives, pid) : NULL;

	if (!life || (life->dump_path && strcmp(life->dump_path, path) == 0))
		return;
	/* A file that opens lists the mappings that a child has inherited too. */
	if (jitdump_pid_of(path) != pid && !time_ns && (life->parent || life->dump_path))
		return;
	free(life->dump_path);
	life->dump_path = strdup(path);
	life->dump_inode = inode;
	/* Only a process that began in the recording is known not to be a scan's, which has the time of the scan. */
	life->dump_mapped_ns = life->fork_ns || life->exec_ns ? time_ns : 0;
	lives->failed |= !life->dump_path;
	lives->free_listing(life->listing);
	life->listing = NULL;
}

static void learn_map(struct lives *lives, const struct data_record *record, const char *path, uint64_t inode)
{
	const uint32_t pid = ((const struct record_mmap *)(const void *)record->header)->pid;

	if (record->header->misc & PERF_RECORD_MISC_MMAP_DATA)
		return;
	learn_dump(lives, pid, path, inode, record->sample.time_ns);

	struct life *life = path_is_anonymous(path) || path_is_shared_memory(path) ? lives_get(lives, pid) : NULL;
	if (life)
		life->has_code = true;
}

void lives_learn(struct lives *lives, const struct data_record *record)
{
	const struct perf_event_header *header = record->header;
	const uint64_t time_ns = record->sample.time_ns;
	const struct record_mmap *map = (const void *)header;
	const struct record_mmap2 *map2 = (const void *)header;

	if (header->type == PERF_RECORD_FORK)
		learn_fork(lives, (const void *)header, time_ns);
	else if (header->type == PERF_RECORD_EXIT)
		learn_exit(lives, (const void *)header, time_ns);
	else if (header->type == PERF_RECORD_COMM && (header->misc & PERF_RECORD_MISC_COMM_EXEC) && time_ns)
		learn_exec(lives, ((const struct record_comm *)(const void *)header)->pid, time_ns);
	else if (header->type == PERF_RECORD_MMAP)
		learn_map(lives, record, map->path, 0);
	else if (header->type == PERF_RECORD_MMAP2)
		learn_map(lives, record, map2->path,
			  header->misc & PERF_RECORD_MISC_MMAP_BUILD_ID ? 0 : map2->file.inode);
}

void lives_sweep(struct lives *lives, uint64_t now_ns, uint64_t oldest_part)
{
	size_t cursor = 0;

	for (const struct map64_slot *slot; (slot = map64_next(&lives->by_pid, &cursor));) {
		struct life *life = slot->pointer;

		if (life->part >= oldest_part &&
		    (!life->has_exited || sub_or_zero(now_ns, life->active_ns) < EXIT_GRACE_NS))
			continue;
		map64_remove(&lives->by_pid, life->pid);
		retire(lives, life);
		cursor--; /* the last slot has taken its place */
	}
}
