#include "profile/switches.h"

#include "io/format/record.h"

#include <stdlib.h>

#define MAX_EXITED 65536 /* in one set. A thread's last switch follows its EXIT record closely */

/* A thread has several only if several events sample its switches. */
struct open_wait {
	struct wait wait;
	struct open_wait *next;
	bool has_left; /* the record of its switch out has come */
};

static void settle_at(const struct switches *switches, struct wait wait, uint64_t end_ns)
{
	wait.end_ns = max_u64(wait.start_ns, end_ns);
	wait.is_cut = switches->is_cutting;
	switches->settle(switches->context, &wait);
}

static void end_list(const struct switches *switches, struct open_wait *list, uint64_t end_ns)
{
	for (struct open_wait *next; list; list = next) {
		next = list->next;
		settle_at(switches, list->wait, list->has_left ? end_ns : 0);
		free(list);
	}
}

static struct open_wait *take_list(struct switches *switches, uint32_t tid)
{
	const struct map64_slot *slot = map64_find(&switches->open, tid);
	struct open_wait *list = slot ? slot->pointer : NULL;

	if (slot)
		map64_remove(&switches->open, tid);
	return list;
}

/* For a thread that has run without a record of its switch in, so that nothing tells how long it waited. */
static void drop_list(struct switches *switches, uint32_t tid)
{
	end_list(switches, take_list(switches, tid), 0);
}

static void end_open_waits(struct switches *switches, uint64_t end_ns)
{
	size_t cursor = 0;

	for (const struct map64_slot *slot; (slot = map64_next(&switches->open, &cursor));)
		end_list(switches, slot->pointer, end_ns);
	map64_free(&switches->open);
}

static void release_held(struct switches *switches, size_t count)
{
	struct wait *held = (void *)switches->held.data;
	const size_t left_bytes = switches->held.size - count * sizeof(*held);

	if (!count)
		return;
	for (size_t i = 0; i < count; i++)
		switches->settle(switches->context, &held[i]);
	memmove(held, held + count, left_bytes);
	buf_truncate(&switches->held, left_bytes);
}

/* Any thread may have run unseen after known_ns. */
static void cut_waits(struct switches *switches, uint64_t known_ns)
{
	const struct wait *held = (const void *)switches->held.data;
	size_t count = switches->held.size / sizeof(*held);

	switches->is_cutting = true;
	for (; count && held[count - 1].end_ns > known_ns; count--)
		settle_at(switches, held[count - 1], known_ns);
	buf_truncate(&switches->held, count * sizeof(*held));
	end_open_waits(switches, known_ns);
	switches->is_cutting = false;
}

static bool resume(struct switches *switches, uint32_t tid, uint64_t time_ns)
{
	for (struct open_wait *open = take_list(switches, tid), *next; open; open = next) {
		struct wait *wait = &open->wait;

		next = open->next;
		wait->end_ns = max_u64(wait->start_ns, time_ns);
		wait->has_resumed = true;
		if (wait->is_urgent || wait->end_ns - wait->start_ns < SWITCHES_HELD_FROM_NS)
			switches->settle(switches->context, wait);
		else
			buf_append(&switches->held, wait, sizeof(*wait));
		free(open);
	}
	if (switches->held.size / sizeof(struct wait) >= SWITCHES_MAX_HELD)
		release_held(switches, SWITCHES_MAX_HELD / 2);
	return !switches->held.failed;
}

static void leave(struct switches *switches, uint32_t tid)
{
	const struct map64_slot *slot = map64_find(&switches->open, tid);
	struct open_wait *open = slot ? slot->pointer : NULL;

	if (open && open->has_left) {
		drop_list(switches, tid);
		return;
	}
	for (; open; open = open->next)
		open->has_left = true;
}

/* An idle CPU's switch starts work, and an exited thread never runs again. */
static bool can_wait(const struct switches *switches, uint32_t tid)
{
	return tid && tid != UINT32_MAX && !map64_find(&switches->exited[0], tid) &&
	       !map64_find(&switches->exited[1], tid);
}

static bool is_of_earlier_switch(const struct open_wait *list, uint32_t event)
{
	while (list && !list->has_left && list->wait.event != event)
		list = list->next;
	return list;
}

bool switches_begin_wait(struct switches *switches, const struct wait *wait)
{
	if (!can_wait(switches, wait->tid)) {
		settle_at(switches, *wait, 0);
		return true;
	}

	struct open_wait *open = malloc(sizeof(*open));
	struct map64_slot *slot = open ? map64_insert(&switches->open, wait->tid) : NULL;
	if (!slot) {
		free(open);
		return false;
	}
	if (is_of_earlier_switch(slot->pointer, wait->event)) {
		end_list(switches, slot->pointer, 0);
		slot->pointer = NULL;
	}
	*open = (struct open_wait){ *wait, slot->pointer, false };
	slot->pointer = open;
	return true;
}

static bool has_cpu(const struct data_record *record)
{
	return record->event && (record->event->attr.sample_type & PERF_SAMPLE_CPU);
}

bool switches_pass_time(struct switches *switches, const struct data_record *record)
{
	switches->is_used = true;
	switches->now_ns = max_u64(switches->now_ns, record->sample.time_ns);
	if (!has_cpu(record) || !record->sample.time_ns)
		return true;

	struct map64_slot *slot = map64_insert(&switches->cpus, record->sample.cpu);
	if (!slot)
		return false;
	/* Rings that overwrite reach back unequally far, and this one has lost all that came before. */
	if (!slot->number && switches->is_cpu_wide && record->event->attr.write_backward)
		cut_waits(switches, 0);
	slot->number = record->sample.time_ns;
	return true;
}

/* The time of the last record before those that a LOST record tells of. */
static uint64_t loss_start_ns(const struct switches *switches, const struct data_record *record)
{
	const struct map64_slot *slot = has_cpu(record) ? map64_find(&switches->cpus, record->sample.cpu) : NULL;
	uint64_t earliest_ns = switches->cpus.count ? UINT64_MAX : 0;
	size_t cursor = 0;

	if (slot)
		return slot->number;
	while ((slot = map64_next(&switches->cpus, &cursor)))
		earliest_ns = min_u64(earliest_ns, slot->number);
	return earliest_ns;
}

static bool learn_exit(struct switches *switches, uint32_t tid)
{
	drop_list(switches, tid);
	if (switches->exited[0].count >= MAX_EXITED) {
		map64_free(&switches->exited[1]);
		switches->exited[1] = switches->exited[0];
		switches->exited[0] = (struct map64){ 0 };
	}
	return map64_insert(&switches->exited[0], tid);
}

/* After a fork, or after an exec in which a thread took the main thread's tid. */
static void learn_new_thread(struct switches *switches, uint32_t tid)
{
	drop_list(switches, tid);
	map64_remove(&switches->exited[0], tid);
	map64_remove(&switches->exited[1], tid);
}

bool switches_learn(struct switches *switches, const struct data_record *record)
{
	const struct perf_event_header *header = record->header;
	const bool is_switch = header->type == PERF_RECORD_SWITCH || header->type == PERF_RECORD_SWITCH_CPU_WIDE;

	switches->has_records |= is_switch;
	switches->is_cpu_wide |= header->type == PERF_RECORD_SWITCH_CPU_WIDE;
	if (!switches->is_used && !is_switch)
		return true;
	if (header->type == PERF_RECORD_LOST)
		cut_waits(switches, loss_start_ns(switches, record));
	if (!switches_pass_time(switches, record))
		return false;
	if (header->type == PERF_RECORD_EXIT)
		return learn_exit(switches, ((const struct record_task *)header)->tid);
	if (is_switch && !(header->misc & PERF_RECORD_MISC_SWITCH_OUT))
		return resume(switches, record->sample.tid, record->sample.time_ns);
	if (is_switch)
		leave(switches, record->sample.tid);
	/* A file's opening records have a FORK for each thread that exists, with this bit or without a time. */
	else if (header->type == PERF_RECORD_FORK && !(header->misc & PERF_RECORD_MISC_FORK_EXEC) &&
		 record->sample.time_ns)
		learn_new_thread(switches, ((const struct record_task *)header)->tid);
	else if (header->type == PERF_RECORD_COMM && (header->misc & PERF_RECORD_MISC_COMM_EXEC) &&
		 record->sample.time_ns)
		learn_new_thread(switches, record->sample.tid);
	return true;
}

void switches_finish(struct switches *switches)
{
	release_held(switches, switches->held.size / sizeof(struct wait));
	end_open_waits(switches, switches->now_ns);
	map64_free(&switches->cpus);
	map64_free(&switches->exited[0]);
	map64_free(&switches->exited[1]);
	buf_free(&switches->held);
	*switches = (struct switches){ .settle = switches->settle, .context = switches->context };
}
