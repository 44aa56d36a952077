#include "symbol/jit/keep/roster.h"

#include "task/mapping_path.h"

#include <stdlib.h>
#include <sys/mman.h>

#define COPY_NS (100 * NS_PER_MS)     /* between the times of two records of one fork, at most */
#define FORK_LOOK_NS (20 * NS_PER_MS) /* a parent is looked at for its forks no more often */

void member_queue(struct member *member, struct list *queue)
{
	if (member->queue)
		list_remove(member->queue, &member->in_queue);
	member->queue = queue;
	if (queue)
		list_append(queue, &member->in_queue);
}

static void set_stage(struct member *member, struct list *stage)
{
	if (member->stage)
		list_remove(member->stage, &member->in_stage);
	member->stage = stage;
	if (stage)
		list_append(stage, &member->in_stage);
}

void roster_ask(struct roster *roster, struct member *member)
{
	if (member->stage != &roster->live)
		return;
	member->wants_news = true;
	if (member->queue != &roster->due)
		member_queue(member, &roster->due);
}

static struct member *find(const struct roster *roster, uint32_t pid)
{
	const struct map64_slot *slot = map64_find(&roster->by_pid, pid);

	return slot ? slot->pointer : NULL;
}

static void release(struct roster *roster, struct member *member)
{
	while (member && --member->references == 0) {
		struct member *parent = member->parent;

		for (size_t i = 0; i < WATCH_DUMPS; i++)
			free(member->recorded.dumps[i].path);
		filing_free(&member->filing);
		free(member);
		roster->count--;
		member = parent;
	}
}

static void unlist(struct roster *roster, const struct member *member)
{
	if (find(roster, member->recorded.pid) == member)
		map64_remove(&roster->by_pid, member->recorded.pid);
}

void roster_end(struct roster *roster, struct member *member)
{
	member_queue(member, NULL);
	set_stage(member, &roster->ended);
}

void roster_remove(struct roster *roster, struct member *member)
{
	unlist(roster, member);
	member_queue(member, NULL);
	set_stage(member, NULL);
	release(roster, member);
}

static struct member *add(struct roster *roster, uint32_t pid, uint64_t time_ns, uint64_t now_ns)
{
	struct member *member = roster->count < ROSTER_MAX_PROCESSES ? calloc(1, sizeof(*member)) : NULL;
	struct map64_slot *slot = member ? map64_insert(&roster->by_pid, pid) : NULL;

	if (!slot) {
		free(member);
		roster->has_overflowed = true;
		return NULL;
	}
	slot->pointer = member;
	roster->count++;
	member->recorded.pid = pid;
	member->recorded.first_ns = time_ns;
	member->lived_ns = time_ns ? time_ns : now_ns;
	member->references = 1;
	set_stage(member, &roster->live);
	roster_ask(roster, member);
	return member;
}

/* The member that has the pid now, unless it was found gone before that time. */
static struct member *find_at(const struct roster *roster, uint32_t pid, uint64_t time_ns)
{
	struct member *member = find(roster, pid);

	return member && member->stage == &roster->ended && time_ns > member->filing.end_ns ? NULL : member;
}

static void set_parent(struct member *child, struct member *parent, uint64_t fork_ns)
{
	if (!parent || parent->ancestors >= ROSTER_MAX_ANCESTORS)
		return;
	for (const struct member *ancestor = parent; ancestor; ancestor = ancestor->parent) {
		if (ancestor == child)
			return;
	}
	child->parent = parent;
	child->forked_ns = fork_ns;
	child->ancestors = parent->ancestors + 1;
	parent->references++;
}

void roster_link(struct roster *roster, struct member *child, uint32_t parent_pid, uint64_t fork_ns, uint64_t now_ns)
{
	struct member *parent = find_at(roster, parent_pid, fork_ns);

	set_parent(child, parent ? parent : add(roster, parent_pid, 0, now_ns), fork_ns);
}

static void note_dump(struct member *member, const struct record_mmap2 *map, uint64_t time_ns, bool is_scanned)
{
	struct dump_mapping *dumps = member->recorded.dumps;

	for (size_t i = 0; i < WATCH_DUMPS; i++) {
		if (dumps[i].path && dumps[i].start == map->start && strcmp(dumps[i].path, map->path) == 0)
			return;
	}
	free(dumps[WATCH_DUMPS - 1].path);
	memmove(dumps + 1, dumps, (WATCH_DUMPS - 1) * sizeof(*dumps));
	dumps[0] = (struct dump_mapping){ .path = strdup(map->path),
					  .id = { map->file, map->header.misc & PERF_RECORD_MISC_MMAP_BUILD_ID },
					  .start = map->start,
					  .end = map->start + map->length,
					  .time_ns = is_scanned ? 0 : time_ns };
	member->recorded.dump_count++;
}

static void learn_map(struct roster *roster, const struct record_mmap2 *map, uint64_t time_ns, uint64_t now_ns,
		      bool early)
{
	const bool is_dump = jitdump_pid_of(map->path) != 0;

	/* An executable stack is a flag of the linker's, and no sign of a JIT. */
	if (!(map->protection & PROT_EXEC) || strncmp(map->path, "[stack", strlen("[stack")) == 0 ||
	    !(is_dump || path_is_anonymous(map->path) || path_is_shared_memory(map->path)))
		return;

	struct member *member = find_at(roster, map->pid, time_ns);
	if (!member && early && time_ns < roster->ordered_ns)
		return;
	if (!member)
		member = add(roster, map->pid, time_ns, now_ns);
	if (!member || time_ns < member->recorded.fork_ns)
		return;

	const uint32_t dump_count = member->recorded.dump_count;
	if (is_dump)
		note_dump(member, map, time_ns, !early); /* only the kernel's come early */
	if (!member->mapped_ns || dump_count != member->recorded.dump_count)
		roster_ask(roster, member);
	if (!early || !member->mapped_ns || time_ns < member->first_mapped_ns)
		member->first_mapped_ns = early ? time_ns : 0; /* an ordered one is before any fork to come */
	member->mapped_ns = max_u64(member->mapped_ns, max_u64(time_ns, 1));
}

/* The early record is from another event than the ordered one, so their times differ a little. */
static bool is_its_fork(const struct member *member, uint64_t time_ns)
{
	const struct recorded_process *recorded = &member->recorded;

	if (!recorded->fork_ns)
		return time_ns <= member->lived_ns && time_ns + COPY_NS > member->filing.begin_ns;
	return time_ns + COPY_NS > recorded->fork_ns &&
	       time_ns < (recorded->exit_ns ? recorded->exit_ns : recorded->fork_ns + COPY_NS);
}

/* roster_link() cannot know whether the parent had any code at the fork. The ordered records tell. */
static void drop_parent_without_code(struct roster *roster, struct member *child)
{
	struct member *parent = child->parent;

	if (!parent || parent->parent || (parent->mapped_ns && parent->first_mapped_ns <= child->recorded.fork_ns))
		return;
	child->parent = NULL;
	child->ancestors = 0;
	release(roster, parent);
}

static void learn_fork(struct roster *roster, const struct record_task *task, uint64_t time_ns, bool early)
{
	struct member *child = find(roster, task->pid), *parent = find_at(roster, task->parent_pid, time_ns);

	if (child && !is_its_fork(child, time_ns)) {
		if (time_ns <= child->lived_ns)
			return; /* an earlier process's */
		child->recorded.successor_ns = time_ns;
		roster_ask(roster, child);
		unlist(roster, child);
		child = NULL;
	}
	if (parent && (time_ns < parent->recorded.fork_ns || time_ns < parent->recorded.first_ns))
		parent = NULL;
	if (parent && time_ns > parent->asked_ns + FORK_LOOK_NS) {
		parent->asked_ns = time_ns;
		roster_ask(roster, parent);
	}
	if (!child && parent)
		child = add(roster, task->pid, time_ns, time_ns);
	if (!child)
		return;
	if (!child->recorded.fork_ns)
		child->recorded.fork_ns = time_ns;
	if (!child->parent)
		set_parent(child, parent, time_ns);
	if (!early)
		drop_parent_without_code(roster, child);
}

static void learn_exit(struct roster *roster, const struct record_task *task, uint64_t time_ns, bool early)
{
	struct member *member = find(roster, task->pid);

	if (!member || time_ns < member->recorded.first_ns || (task->pid != task->tid && !member->recorded.exit_ns))
		return;
	member->is_past_exit |= !early;
	member->recorded.exit_ns = max_u64(member->recorded.exit_ns, time_ns);
	roster_ask(roster, member);
}

static void learn_exec(struct roster *roster, uint32_t pid, uint64_t time_ns)
{
	struct member *member = find_at(roster, pid, time_ns);

	if (!member || time_ns < member->recorded.first_ns)
		return;
	member->exec_ns = time_ns;
	member->recorded.exit_ns = 0; /* a thread that calls exec makes the leader exit */
	roster_ask(roster, member);
}

void roster_learn(struct roster *roster, const struct perf_event_header *record, uint64_t time_ns, uint64_t now_ns,
		  bool early)
{
	const struct record_task *task = (const void *)record;

	if (record->type == PERF_RECORD_MMAP2) {
		learn_map(roster, (const void *)record, time_ns, now_ns, early);
	} else if (record->type == PERF_RECORD_EXIT) {
		learn_exit(roster, task, time_ns, early);
	} else if (record->type == PERF_RECORD_COMM) {
		if (record->misc & PERF_RECORD_MISC_COMM_EXEC)
			learn_exec(roster, ((const struct record_comm *)(const void *)record)->pid, time_ns);
	} else if (task->pid != task->parent_pid && !(record->misc & PERF_RECORD_MISC_FORK_EXEC) &&
		   !(early && time_ns <= roster->ordered_ns)) {
		learn_fork(roster, task, time_ns, early);
		if (!early)
			roster->ordered_ns = time_ns;
	}
}
