/*
 * scheduler.h - simulated time, and the coroutines that stand in for threads and for the kernel on each CPU.
 *
 * One task runs at a time: always the one that is due first. Being preempted is sleeping for a random while.
 */
#ifndef FASTREC_SIM_WORLD_SCHEDULER_H
#define FASTREC_SIM_WORLD_SCHEDULER_H

#include "base/time/clock.h"
#include "sim/random.h"
#include "sim/scenario.h"

#define SIM_EPOCH_NS (1000 * NS_PER_S)
#define NO_CPU UINT32_MAX

struct task;

struct world {
	const struct scenario *scenario;
	struct random random;
	uint64_t now_ns;
	uint64_t delays_ns;   /* the sum of all long delays that were injected; no record waits longer for them */
	uint64_t progress_ns; /* when a record was last made, a process scanned or a byte written */
};

extern struct world world;

/* Makes the caller the first task. */
void scheduler_start(const struct scenario *scenario);

/* A task that is no thread needs no CPU, and is never preempted. */
struct task *task_start(const char *name, bool is_thread, void (*run)(void *), void *argument);
void task_join(struct task *task);
struct task *task_current(void);

/* Sleeps until task_wake() is given the channel, or the time is up. */
void task_wait(const void *channel, uint64_t timeout_ns);
void task_wake(const void *channel, uint32_t count);
void task_sleep(uint64_t time_ns);

/* Sleeps, and adds the time to world.delays_ns. */
void task_delay(uint64_t time_ns);

/* Lets the thread run on the CPUs in [first, first + count), apart from one that may be NO_CPU. */
void task_confine(struct task *task, uint32_t first, uint32_t count, uint32_t except);
uint32_t task_cpu(void);

/* No thread runs on a CPU between these calls, which nest. */
void cpu_take(uint32_t cpu);
void cpu_give_back(uint32_t cpu);

/* The running thread may be preempted here. The site is the address of the product's code that has got this far. */
void preemption_point(const void *site);

#define PREEMPTION_POINT() preemption_point(__builtin_return_address(0))

#endif
