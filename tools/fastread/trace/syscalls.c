#include "fastread/trace/syscalls.h"

#include "base/text/escape.h"
#include "base/time/clock.h"
#include "fastread/trace/syscall_names.h"

#include <stdlib.h>

/* Longer than the gap between two of the recorder's writes, which may separate a quick call's entry from its exit. */
#define ANNOUNCE_AFTER_NS (80 * NS_PER_MS)

struct call {
	struct syscall_edge entry;
	struct buf arguments;
	bool is_open, is_announced;
	uint64_t noticed_wall_ns; /* when the input first ran out with this call open; else 0 */
};

static uint64_t key_of(enum syscall_family family, uint32_t tid)
{
	return (uint64_t)family << 32 | tid;
}

static void free_call(struct call *call)
{
	if (call)
		buf_free(&call->arguments);
	free(call);
}

void syscalls_free(struct syscalls *syscalls)
{
	size_t cursor = 0;

	for (const struct map64_slot *slot; (slot = map64_next(&syscalls->calls, &cursor));)
		free_call(slot->pointer);
	map64_free(&syscalls->calls);
}

static void add_call(struct buf *out, const char *name, const struct buf *arguments)
{
	escape_terminal(out, name);
	buf_append(out, "(", 1);
	buf_append(out, arguments ? buf_text(arguments) : "...", arguments ? arguments->size : 3);
	buf_append(out, ")", 1);
	out->failed |= arguments && arguments->failed;
}

static void print_open_call(struct syscalls *syscalls, const struct call *call, const char *state)
{
	line_begin(syscalls->out, syscalls->now_ns, &call->entry.actor);
	add_call(syscalls->out, call->entry.name, &call->arguments);
	buf_printf(syscalls->out, " %s <since ", state);
	line_add_time(syscalls->out, call->entry.time_ns);
	buf_append(syscalls->out, ">\n", 2);
}

static void abandon(struct syscalls *syscalls, struct call *call)
{
	if (call->is_open)
		print_open_call(syscalls, call, "= ?");
	call->is_open = false;
}

struct buf *syscalls_enter(struct syscalls *syscalls, const struct syscall_edge *entry)
{
	const uint64_t key = key_of(entry->family, entry->actor.tid);
	struct map64_slot *slot = map64_insert(&syscalls->calls, key);

	if (slot && !slot->pointer)
		slot->pointer = calloc(1, sizeof(struct call));
	if (!slot || !slot->pointer) {
		map64_remove(&syscalls->calls, key);
		syscalls->out->failed = true;
		return NULL;
	}

	struct call *call = slot->pointer;
	abandon(syscalls, call);
	buf_truncate(&call->arguments, 0);
	*call = (struct call){ .entry = *entry, .arguments = call->arguments, .is_open = true };
	return &call->arguments;
}

void syscalls_exit(struct syscalls *syscalls, const struct syscall_edge *exit, int64_t result)
{
	const struct map64_slot *slot = map64_find(&syscalls->calls, key_of(exit->family, exit->actor.tid));
	struct call *call = slot ? slot->pointer : NULL;
	struct buf *out = syscalls->out;

	if (call && call->is_open && exit->name && strcmp(exit->name, call->entry.name) != 0)
		abandon(syscalls, call);
	if (call && !call->is_open)
		call = NULL;
	line_begin(out, exit->time_ns, &exit->actor);
	if (call)
		add_call(out, call->entry.name, &call->arguments);
	else
		add_call(out, exit->name ? exit->name : "syscall", NULL);
	buf_append(out, " = ", 3);
	syscall_add_result(out, result);
	if (!call)
		return;
	buf_append(out, " <", 2);
	line_add_time(out, sub_or_zero(exit->time_ns, call->entry.time_ns));
	buf_append(out, ">", 1);
	call->is_open = false;
}

void syscalls_end_thread(struct syscalls *syscalls, uint32_t tid)
{
	for (enum syscall_family family = SYSCALL_RAW; family <= SYSCALL_NAMED; family++) {
		const struct map64_slot *slot = map64_find(&syscalls->calls, key_of(family, tid));

		if (!slot)
			continue;
		abandon(syscalls, slot->pointer);
		free_call(slot->pointer);
		map64_remove(&syscalls->calls, key_of(family, tid));
	}
}

void syscalls_end_all(struct syscalls *syscalls)
{
	size_t cursor = 0;

	for (const struct map64_slot *slot; (slot = map64_next(&syscalls->calls, &cursor));)
		abandon(syscalls, slot->pointer);
	/* Empty the table, so that the next LOST record walks only the threads that made a call since. */
	syscalls_free(syscalls);
}

int syscalls_announce(struct syscalls *syscalls, uint64_t wall_ns)
{
	uint64_t next_ns = TIME_NEVER;
	size_t cursor = 0;

	for (const struct map64_slot *slot; (slot = map64_next(&syscalls->calls, &cursor));) {
		struct call *call = slot->pointer;

		if (!call->is_open || call->is_announced)
			continue;
		if (!call->noticed_wall_ns)
			call->noticed_wall_ns = wall_ns;
		call->is_announced = wall_ns >= call->noticed_wall_ns + ANNOUNCE_AFTER_NS;
		if (call->is_announced)
			print_open_call(syscalls, call, "...");
		else
			next_ns = min_u64(next_ns, call->noticed_wall_ns + ANNOUNCE_AFTER_NS);
	}
	return next_ns == TIME_NEVER ? -1 : (int)((next_ns - wall_ns) / NS_PER_MS + 1);
}
