/*
 * threads.h - what the waits know of each thread, and the memory for that, which is bounded.
 *
 * A stack starts as a pointer into a lane, and is copied only if it is still held when that memory is to be freed.
 * Threads: one.
 */
#ifndef FASTREC_CORE_MERGE_WAITS_THREADS_H
#define FASTREC_CORE_MERGE_WAITS_THREADS_H

#include "base/container/map64.h"
#include "base/error.h"
#include "core/merge/waits/frames.h"

#define WAIT_MOST_BORROWERS 4096

/* Where a thread stopped. Zeroed memory is an empty one. */
struct wait_stack {
	const struct perf_event_header *sample; /* the kernel's, or NULL */
	uint64_t user_ip;			/* without that; or 0 */
	uint32_t tag;				/* the lane and the event */
	bool is_copy;
};

/* Waits that are too short for a sample each, and the stack of one of them. */
struct wait_sum {
	uint64_t time_ns;
	struct wait_stack stack;
};

enum thread_phase {
	THREAD_UNSEEN, /* it has had no switch since every switch has been seen */
	THREAD_RUNNING,
	THREAD_STOPPING, /* it has been sampled, and its switch record is yet to come */
	THREAD_WAITING,
	THREAD_FOUND_WAITING, /* by a scan */
	THREAD_IGNORED,	      /* off the CPU, but not known to be in a wait that is recorded */
};

struct wait_thread {
	uint32_t pid, tid;
	enum thread_phase phase;
	enum wait_kind kind;
	bool is_target; /* known to be alive and recorded, with every switch tracked */
	bool is_borrower, is_summing;
	uint64_t born_ns;     /* of its FORK or exec, if that was seen */
	uint64_t switched_ns; /* of its last record */
	uint64_t since_ns;    /* of its wait */
	struct wait_stack stack;
	struct wait_sum sums[WAIT_KINDS];
	struct wait_thread *previous, *next; /* of its process's threads that have sums */
};

static inline bool wait_thread_is_waiting(const struct wait_thread *thread)
{
	return thread->phase == THREAD_WAITING || thread->phase == THREAD_FOUND_WAITING;
}

/* The owner fills in the first group of fields, and zeroes the rest. */
struct wait_threads {
	size_t most_threads, most_stack_bytes;
	const struct notifier *notifier;

	struct map64 by_tid;
	struct map64 summing;	/* pid -> the first of its threads that have sums */
	struct map64 exited[2]; /* the tids of the latest exits, and of those before */
	uint32_t borrowers[WAIT_MOST_BORROWERS];
	size_t borrower_count, stack_bytes;
	bool warned_of_threads, warned_of_stacks;
	bool failed; /* for want of memory */
};

void wait_threads_free(struct wait_threads *threads);

struct wait_thread *wait_threads_find(const struct wait_threads *threads, uint32_t tid);

/* Adds a thread that is not there. NULL if there are too many, which it warns of, or if it fails. */
struct wait_thread *wait_threads_add(struct wait_threads *threads, uint32_t pid, uint32_t tid);
void wait_threads_remove(struct wait_threads *threads, struct wait_thread *thread);

/* A thread still switches after its EXIT record, so its tid is remembered for a while. */
void wait_threads_mark_exited(struct wait_threads *threads, uint32_t tid, bool has_exited);
bool wait_threads_has_exited(const struct wait_threads *threads, uint32_t tid);
void wait_threads_forget_exits(struct wait_threads *threads);

/* Enters a thread in its process's list, or takes it out; and the first in that list, or NULL. */
void wait_threads_set_summing(struct wait_threads *threads, struct wait_thread *thread, bool is_summing);
struct wait_thread *wait_threads_first_summing(const struct wait_threads *threads, uint32_t pid);

/* Replaces the thread's stack by a sample that stays valid until wait_threads_keep_stacks(). */
void wait_threads_borrow(struct wait_threads *threads, struct wait_thread *thread,
			 const struct perf_event_header *sample, uint32_t tag);

/* Copies the borrowed samples that are still held. One for which there is no room is dropped, with a warning. */
void wait_threads_keep_stacks(struct wait_threads *threads);

void wait_threads_clear_stack(struct wait_threads *threads, struct wait_stack *stack);

#endif
