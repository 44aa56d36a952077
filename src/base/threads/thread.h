/*
 * thread.h - everything that involves the scheduler: starting, placing, sleeping and waking.
 *
 * The pipeline blocks only here, in pthread mutexes and in its sink, so a simulation can link its own scheduler in
 * place of thread.c.
 */
#ifndef FASTREC_BASE_THREADS_THREAD_H
#define FASTREC_BASE_THREADS_THREAD_H

#include "base/threads/cpu_set.h"

#include <pthread.h>
#include <stdatomic.h>

#define THREAD_LOWEST_REALTIME 1

/* Zeroed memory is the priority that the program was started with, but never a real-time one. */
struct thread_priority {
	int32_t boost;	       /* nice levels to gain, if the system allows it */
	bool prefers_realtime; /* and thread_set_realtime() */
	int32_t realtime;      /* a SCHED_FIFO priority that it must get instead, or 0 */
};

/* Zeroed memory is a thread that was never started. */
struct thread {
	pthread_t handle;
	bool started;
	void (*run)(void *argument);
	void *argument;
	struct thread_priority priority;
	char name[16];
	uint64_t cpu_ns; /* the CPU time it used; valid after thread_join() */
};

/* Runs run(argument) with every signal blocked. *thread must not move until it is joined. */
int thread_start(struct thread *thread, const char *name, struct thread_priority priority, void (*run)(void *),
		 void *argument, struct error *err);

/* Waits for the end. Does nothing for a thread that was never started, or is joined already. */
void thread_join(struct thread *thread);

/*
 * Whether the user has left the choice of a real-time priority to us: the program was started with the ordinary policy,
 * was not made nicer, and has no limit on real-time CPU time to be killed by. Ask on the main thread, at the start.
 */
bool thread_may_choose_realtime(void);

/*
 * Gives a thread, or the caller if thread is NULL, the lowest real-time priority, or takes that away. A refusal changes
 * nothing. What the caller forks afterwards has the ordinary policy.
 */
void thread_set_realtime(const struct thread *thread, bool realtime);

/* Lets other real-time threads of the caller's priority run first. */
void thread_yield(void);

/* Confines a thread, or the caller if thread is NULL, to cpus. Returns 0 or a negative errno. */
int thread_set_cpus(const struct thread *thread, const struct cpu_set *cpus);

/* The CPUs that the caller may run on. */
void thread_get_cpus(struct cpu_set *cpus);

/* The CPU that the caller is on, or -1. */
int32_t thread_current_cpu(void);

/* Sleeps while *word is expected, for timeout_ns at most. It may return early. */
void futex_wait(_Atomic uint32_t *word, uint32_t expected, uint64_t timeout_ns);
void futex_wake(_Atomic uint32_t *word, int32_t waiters);

/* A waker is a descriptor that polls as readable from waker_signal() until waker_clear(). Close it like any other. */
int waker_create(struct error *err);
void waker_signal(int waker);
void waker_clear(int waker);

/*
 * Sleeps until the waker is signalled, which it then clears, or fd is readable, or the time is up. fd may be -1.
 * Returns false if fd has hung up, so that it will never sleep on that again.
 */
bool waker_wait(int waker, int fd, uint64_t timeout_ns);

#endif
