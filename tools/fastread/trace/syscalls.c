#include "fastread/trace/syscalls.h"

#include "base/time/clock.h"

#include <limits.h>
#include <stdlib.h>

/* Longer than the gap between two of the recorder's writes, which may separate a quick call's entry from its exit. */
#define ANNOUNCE_AFTER_NS (80 * NS_PER_MS)

struct thread {
	struct call_link link; /* first; its pointers are NULL unless a call is open */
	struct syscall_edge entry;
	struct buf arguments;
	bool is_announced, was_unfinished;
	uint64_t noticed_wall_ns; /* when the input first ran out with this call open; else 0 */

	/* The last edge, until the other family has repeated it. */
	const char *last_name;
	enum syscall_family last_family;
	bool last_was_exit;
};

void syscalls_init(struct syscalls *syscalls, const struct syscalls_config *config)
{
	*syscalls = (struct syscalls){ .config = *config, .open = { &syscalls->open, &syscalls->open } };
}

static void free_thread(struct thread *thread)
{
	buf_free(&thread->arguments);
	free(thread);
}

void syscalls_free(struct syscalls *syscalls)
{
	size_t cursor = 0;

	for (const struct map64_slot *slot; (slot = map64_next(&syscalls->threads, &cursor));)
		free_thread(slot->pointer);
	map64_free(&syscalls->threads);
	syscalls->open = (struct call_link){ &syscalls->open, &syscalls->open };
}

static uint64_t key_of(enum syscall_family family, uint32_t tid)
{
	return (uint64_t)family << 32 | tid;
}

/* NULL if out of memory. */
static struct thread *thread_of(struct syscalls *syscalls, const struct syscall_edge *edge)
{
	const uint64_t key = key_of(syscalls->config.merges_families ? SYSCALL_RAW : edge->family, edge->actor.tid);
	struct map64_slot *slot = map64_insert(&syscalls->threads, key);

	if (slot && !slot->pointer)
		slot->pointer = calloc(1, sizeof(struct thread));
	if (slot && slot->pointer)
		return slot->pointer;
	map64_remove(&syscalls->threads, key);
	syscalls->failed = true;
	return NULL;
}

static bool is_open(const struct thread *thread)
{
	return thread->link.next;
}

static void open_call(struct syscalls *syscalls, struct thread *thread)
{
	thread->link = (struct call_link){ syscalls->open.previous, &syscalls->open };
	syscalls->open.previous->next = &thread->link;
	syscalls->open.previous = &thread->link;
}

static void close_call(struct thread *thread)
{
	thread->link.previous->next = thread->link.next;
	thread->link.next->previous = thread->link.previous;
	thread->link = (struct call_link){ 0 };
}

static struct call call_of(const struct thread *thread, enum call_state state, uint64_t until_ns)
{
	return (struct call){
		.state = state,
		.entry = &thread->entry,
		.last = &thread->entry,
		.name = thread->entry.name,
		.arguments = { .raw = thread->arguments.data, .raw_size = (uint32_t)thread->arguments.size },
		.known_ns = sub_or_zero(until_ns, thread->entry.time_ns),
	};
}

static void end_call(struct syscalls *syscalls, struct thread *thread, enum call_state state, uint64_t until_ns)
{
	if (!is_open(thread))
		return;

	const struct call call = call_of(thread, state, thread->entry.has_exit ? until_ns : 0);
	close_call(thread);
	thread->was_unfinished = syscalls->config.take(syscalls->config.context, &call);
}

/* The kernel fires both families' tracepoints one after the other, at the entry and again at the exit. */
static bool repeats_last_edge(struct thread *thread, const struct syscall_edge *edge, bool is_exit)
{
	const bool repeats = edge->name && edge->name == thread->last_name && edge->family != thread->last_family &&
			     is_exit == thread->last_was_exit;

	thread->last_name = repeats ? NULL : edge->name;
	thread->last_family = edge->family;
	thread->last_was_exit = is_exit;
	return repeats;
}

void syscalls_enter(struct syscalls *syscalls, const struct syscall_edge *entry, const struct data_record *record)
{
	struct thread *thread = thread_of(syscalls, entry);

	if (!thread)
		return;
	if (repeats_last_edge(thread, entry, false)) {
		thread->entry.has_exit |= entry->has_exit;
		return;
	}
	end_call(syscalls, thread, CALL_UNFINISHED, 0);
	thread->entry = *entry;
	thread->is_announced = thread->was_unfinished = false;
	thread->noticed_wall_ns = 0;
	buf_truncate(&thread->arguments, 0);
	buf_append(&thread->arguments, record->sample.raw, record->sample.raw_size);
	if (thread->arguments.failed) {
		syscalls->failed = true;
		return;
	}

	const bool returns = strcmp(entry->name, "exit") != 0 && strcmp(entry->name, "exit_group") != 0;
	/* Where families are merged, the exit may come from the other one. */
	if (returns && (entry->has_exit || syscalls->config.merges_families)) {
		open_call(syscalls, thread);
		return;
	}

	struct call call = call_of(thread, CALL_ENTERED, 0);
	call.record = record;
	syscalls->config.take(syscalls->config.context, &call);
}

void syscalls_exit(struct syscalls *syscalls, const struct syscall_edge *exit, const struct data_record *record,
		   int64_t result)
{
	struct thread *thread = thread_of(syscalls, exit);
	struct call call = { .state = CALL_RETURNED, .name = exit->name ? exit->name : "syscall" };

	if (!thread || repeats_last_edge(thread, exit, true))
		return;
	if (exit->name && exit->name != thread->entry.name) {
		end_call(syscalls, thread, CALL_UNFINISHED, 0);
	} else if (is_open(thread)) {
		call = call_of(thread, CALL_RETURNED, exit->time_ns);
		close_call(thread);
	} else if (thread->was_unfinished) {
		call.name = thread->entry.name;
		call.was_unfinished = true;
	}
	thread->was_unfinished = false;
	call.last = exit;
	call.record = record;
	call.result = result;
	syscalls->config.take(syscalls->config.context, &call);
}

void syscalls_end_thread(struct syscalls *syscalls, uint32_t tid, uint64_t until_ns)
{
	for (enum syscall_family family = SYSCALL_RAW; family <= SYSCALL_NAMED; family++) {
		const struct map64_slot *slot = map64_find(&syscalls->threads, key_of(family, tid));

		if (!slot)
			continue;
		end_call(syscalls, slot->pointer, CALL_UNFINISHED, until_ns);
		free_thread(slot->pointer);
		map64_remove(&syscalls->threads, key_of(family, tid));
	}
}

void syscalls_end_all(struct syscalls *syscalls, enum call_state state, uint64_t until_ns)
{
	while (syscalls->open.next != &syscalls->open)
		end_call(syscalls, (struct thread *)(void *)syscalls->open.next, state, until_ns);
}

int syscalls_announce(struct syscalls *syscalls, uint64_t least_ns, uint64_t wall_ns)
{
	uint64_t next_ns = TIME_NEVER;

	for (struct call_link *link = syscalls->open.next; link != &syscalls->open; link = link->next) {
		struct thread *thread = (struct thread *)(void *)link;

		if (thread->is_announced)
			continue;
		if (!thread->noticed_wall_ns)
			thread->noticed_wall_ns = wall_ns;

		const uint64_t due_ns = thread->noticed_wall_ns + least_ns + ANNOUNCE_AFTER_NS;
		const struct call call = call_of(thread, CALL_RUNNING, thread->entry.time_ns + least_ns);
		thread->is_announced = wall_ns >= due_ns;
		if (thread->is_announced)
			syscalls->config.take(syscalls->config.context, &call);
		else
			next_ns = min_u64(next_ns, due_ns);
	}
	return next_ns == TIME_NEVER ? -1 : (int)min_u64((next_ns - wall_ns) / NS_PER_MS + 1, INT_MAX);
}
