#include "core/merge/waits/threads.h"

#include <stdlib.h>

#define EXITS_PER_MAP 32768

void wait_threads_clear_stack(struct wait_threads *threads, struct wait_stack *stack)
{
	if (stack->is_copy) {
		threads->stack_bytes -= stack->sample->size;
		free((void *)stack->sample);
	}
	*stack = (struct wait_stack){ 0 };
}

static void free_thread(struct wait_threads *threads, struct wait_thread *thread)
{
	wait_threads_clear_stack(threads, &thread->stack);
	for (size_t kind = 0; kind < WAIT_KINDS; kind++)
		wait_threads_clear_stack(threads, &thread->sums[kind].stack);
	free(thread);
}

void wait_threads_free(struct wait_threads *threads)
{
	size_t cursor = 0;

	for (const struct map64_slot *slot; (slot = map64_next(&threads->by_tid, &cursor));)
		free_thread(threads, slot->pointer);
	map64_free(&threads->by_tid);
	map64_free(&threads->summing);
	wait_threads_forget_exits(threads);
}

struct wait_thread *wait_threads_find(const struct wait_threads *threads, uint32_t tid)
{
	const struct map64_slot *slot = map64_find(&threads->by_tid, tid);

	return slot ? slot->pointer : NULL;
}

struct wait_thread *wait_threads_add(struct wait_threads *threads, uint32_t pid, uint32_t tid)
{
	if (threads->by_tid.count >= threads->most_threads) {
		if (!threads->warned_of_threads)
			notify(threads->notifier, NOTE_WARNING,
			       "there are more than %zu threads, and the waits of the others are left out; record "
			       "fewer tasks",
			       threads->most_threads);
		threads->warned_of_threads = true;
		return NULL;
	}

	struct wait_thread *thread = malloc(sizeof(*thread));
	struct map64_slot *slot = thread ? map64_insert(&threads->by_tid, tid) : NULL;
	if (!slot) {
		free(thread);
		threads->failed = true;
		return NULL;
	}
	*thread = (struct wait_thread){ .pid = pid, .tid = tid };
	slot->pointer = thread;
	return thread;
}

void wait_threads_remove(struct wait_threads *threads, struct wait_thread *thread)
{
	wait_threads_set_summing(threads, thread, false);
	map64_remove(&threads->by_tid, thread->tid);
	free_thread(threads, thread);
}

void wait_threads_mark_exited(struct wait_threads *threads, uint32_t tid, bool has_exited)
{
	if (!has_exited) {
		map64_remove(&threads->exited[0], tid);
		map64_remove(&threads->exited[1], tid);
		return;
	}
	if (threads->exited[0].count >= EXITS_PER_MAP) {
		map64_free(&threads->exited[1]);
		threads->exited[1] = threads->exited[0];
		threads->exited[0] = (struct map64){ 0 };
	}
	threads->failed |= !map64_insert(&threads->exited[0], tid);
}

bool wait_threads_has_exited(const struct wait_threads *threads, uint32_t tid)
{
	return map64_find(&threads->exited[0], tid) || map64_find(&threads->exited[1], tid);
}

void wait_threads_forget_exits(struct wait_threads *threads)
{
	map64_free(&threads->exited[0]);
	map64_free(&threads->exited[1]);
}

static void enter_summing(struct wait_threads *threads, struct wait_thread *thread)
{
	struct map64_slot *first = map64_insert(&threads->summing, thread->pid);

	threads->failed |= !first;
	if (!first)
		return;
	thread->is_summing = true;
	thread->previous = NULL;
	thread->next = first->pointer;
	if (thread->next)
		thread->next->previous = thread;
	first->pointer = thread;
}

static void leave_summing(struct wait_threads *threads, struct wait_thread *thread)
{
	thread->is_summing = false;
	if (thread->next)
		thread->next->previous = thread->previous;
	if (thread->previous)
		thread->previous->next = thread->next;
	else if (thread->next)
		map64_find(&threads->summing, thread->pid)->pointer = thread->next;
	else
		map64_remove(&threads->summing, thread->pid);
}

void wait_threads_set_summing(struct wait_threads *threads, struct wait_thread *thread, bool is_summing)
{
	if (is_summing && !thread->is_summing)
		enter_summing(threads, thread);
	else if (!is_summing && thread->is_summing)
		leave_summing(threads, thread);
}

struct wait_thread *wait_threads_first_summing(const struct wait_threads *threads, uint32_t pid)
{
	const struct map64_slot *first = map64_find(&threads->summing, pid);

	return first ? first->pointer : NULL;
}

void wait_threads_borrow(struct wait_threads *threads, struct wait_thread *thread,
			 const struct perf_event_header *sample, uint32_t tag)
{
	wait_threads_clear_stack(threads, &thread->stack);
	if (!thread->is_borrower) {
		if (threads->borrower_count == WAIT_MOST_BORROWERS)
			wait_threads_keep_stacks(threads);
		threads->borrowers[threads->borrower_count++] = thread->tid;
		thread->is_borrower = true;
	}
	thread->stack = (struct wait_stack){ .sample = sample, .tag = tag };
}

static void keep(struct wait_threads *threads, struct wait_stack *stack)
{
	if (!stack->sample || stack->is_copy)
		return;

	const size_t size = stack->sample->size;
	const bool fits = threads->stack_bytes + size <= threads->most_stack_bytes;
	void *copy = fits ? malloc(size) : NULL;

	if (!fits && !threads->warned_of_stacks)
		notify(threads->notifier, NOTE_WARNING,
		       "the stacks of waiting threads need more than %zu KiB, so some waits have none; record fewer "
		       "tasks, or smaller dumps with --call-graph dwarf,BYTES",
		       (size_t)(threads->most_stack_bytes / KIB));
	threads->warned_of_stacks |= !fits;
	threads->failed |= fits && !copy;
	threads->stack_bytes += copy ? size : 0;
	stack->sample = copy ? memcpy(copy, stack->sample, size) : NULL;
	stack->is_copy = copy;
}

void wait_threads_keep_stacks(struct wait_threads *threads)
{
	while (threads->borrower_count) {
		struct wait_thread *thread = wait_threads_find(threads, threads->borrowers[--threads->borrower_count]);

		if (!thread)
			continue;
		thread->is_borrower = false;
		keep(threads, &thread->stack);
		for (size_t kind = 0; kind < WAIT_KINDS; kind++)
			keep(threads, &thread->sums[kind].stack);
	}
}
