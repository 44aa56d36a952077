#include "sim/world/scheduler.h"

#include "sim/verdict.h"
#include "sim/world/memory.h"

#include <stdio.h>
#include <ucontext.h>

#define MAX_TASKS 2048
#define STACK_BYTES (512 * KIB)
#define STEP_NS 10
#define MAX_STALLS 200
#define HANG_NS (60 * NS_PER_S)

struct task {
	ucontext_t context;
	char name[16];
	void (*run)(void *argument);
	void *argument;
	bool is_thread, ended;
	uint32_t cpu, first_cpu, cpu_count, except_cpu;
};

struct world world;

static struct task tasks[MAX_TASKS];
static uint64_t due_ns[MAX_TASKS];
static const void *channels[MAX_TASKS];
static uint32_t task_count, current, stalls;
static uint32_t cpu_takers[SIM_MAX_CPUS];

static _Noreturn void fail_to_progress(const char *what)
{
	char names[600] = "";

	for (size_t i = 0, used = 0; i < task_count && used < sizeof(names); i++)
		if (!tasks[i].ended)
			used += (size_t)snprintf(names + used, sizeof(names) - used, " %s", tasks[i].name);
	fail("progress", "%s; still there:%s", what, names);
}

static void run_next(void)
{
	const uint32_t previous = current;

	for (uint32_t i = 0; i < task_count; i++)
		if (due_ns[i] < due_ns[current])
			current = i;
	if (due_ns[current] == TIME_NEVER)
		fail_to_progress("every thread waits for another");
	world.now_ns = max_u64(world.now_ns, due_ns[current]);
	if (world.now_ns > world.progress_ns + HANG_NS)
		fail_to_progress("nothing has moved for a minute");
	channels[current] = NULL;
	digest(world.now_ns + current);
	if (current != previous)
		swapcontext(&tasks[previous].context, &tasks[current].context);
}

static void suspend(const void *channel, uint64_t timeout_ns)
{
	channels[current] = channel;
	due_ns[current] = world.now_ns + min_u64(timeout_ns, TIME_NEVER - world.now_ns);
	run_next();
}

static bool can_run_on(const struct task *task, uint32_t cpu)
{
	return cpu - task->first_cpu < task->cpu_count && cpu != task->except_cpu && !cpu_takers[cpu];
}

static void await_cpu(void)
{
	struct task *task = &tasks[current];

	if (!task->is_thread || (can_run_on(task, task->cpu) && !random_one_in(&world.random, 16)))
		return;
	for (;;) {
		const uint32_t start = random_below(&world.random, task->cpu_count);

		for (uint32_t i = 0; i < task->cpu_count; i++) {
			task->cpu = task->first_cpu + (start + i) % task->cpu_count;
			if (can_run_on(task, task->cpu))
				return;
		}
		suspend(cpu_takers, TIME_NEVER);
	}
}

void task_wait(const void *channel, uint64_t timeout_ns)
{
	suspend(channel, timeout_ns);
	await_cpu();
}

void task_sleep(uint64_t time_ns)
{
	task_wait(NULL, time_ns);
}

void task_delay(uint64_t time_ns)
{
	world.delays_ns += time_ns;
	task_sleep(time_ns);
}

void task_wake(const void *channel, uint32_t count)
{
	const uint32_t start = random_below(&world.random, task_count);

	for (uint32_t n = 0, i = start; n < task_count && count; n++, i = i + 1 == task_count ? 0 : i + 1) {
		if (channels[i] != channel)
			continue;
		channels[i] = NULL;
		due_ns[i] = min_u64(due_ns[i], world.now_ns + random_scale(&world.random, 50, 20 * NS_PER_US));
		count--;
	}
}

static void enter_task(void)
{
	struct task *task = &tasks[current];

	await_cpu();
	task->run(task->argument);
	task->ended = true;
	task_wake(task, UINT32_MAX);
	suspend(NULL, TIME_NEVER);
}

static struct task *add_task(const char *name, bool is_thread)
{
	REQUIRE(task_count < MAX_TASKS, "progress", "threads are started without end");

	struct task *task = &tasks[task_count];
	snprintf(task->name, sizeof(task->name), "%s", name);
	task->is_thread = is_thread;
	task->cpu_count = (uint32_t)world.scenario->usable_cpus;
	task->except_cpu = NO_CPU;
	due_ns[task_count++] = world.now_ns + random_scale(&world.random, NS_PER_US, 200 * NS_PER_US);
	return task;
}

void scheduler_start(const struct scenario *scenario)
{
	world = (struct world){
		.scenario = scenario, .random = { scenario->seed }, .now_ns = SIM_EPOCH_NS, .progress_ns = SIM_EPOCH_NS
	};
	add_task("main", true);
}

struct task *task_start(const char *name, bool is_thread, void (*run)(void *), void *argument)
{
	struct task *task = add_task(name, is_thread);

	task->run = run;
	task->argument = argument;
	getcontext(&task->context);
	task->context.uc_stack = (stack_t){ .ss_sp = memory_reserve(STACK_BYTES), .ss_size = STACK_BYTES };
	makecontext(&task->context, enter_task, 0);
	return task;
}

void task_join(struct task *task)
{
	while (!task->ended)
		task_wait(task, TIME_NEVER);
}

struct task *task_current(void)
{
	return &tasks[current];
}

void task_confine(struct task *task, uint32_t first, uint32_t count, uint32_t except)
{
	task->first_cpu = first;
	task->cpu_count = count;
	task->except_cpu = except;
	task_wake(cpu_takers, UINT32_MAX);
	await_cpu();
}

uint32_t task_cpu(void)
{
	return tasks[current].cpu;
}

void cpu_take(uint32_t cpu)
{
	cpu_takers[cpu]++;
}

void cpu_give_back(uint32_t cpu)
{
	if (--cpu_takers[cpu] == 0)
		task_wake(cpu_takers, UINT32_MAX);
}

/* A race needs a long pause at one particular place, so each seed spends its pauses on a few places. */
static bool is_stall_site(const void *site)
{
	const uint64_t offset = (uintptr_t)site - (uintptr_t)preemption_point;

	return world.scenario->stall_sites &&
	       scramble(offset ^ scramble(world.scenario->seed)) % world.scenario->stall_sites == 0;
}

void preemption_point(const void *site)
{
	if (!task_count || !tasks[current].is_thread)
		return;
	world.now_ns += STEP_NS;
	if (stalls < MAX_STALLS && is_stall_site(site) && random_one_in(&world.random, 2 + stalls / 8)) {
		stalls++;
		achieve_if(FEAT_stalled_thread, true);
		task_delay(random_scale(&world.random, 20 * NS_PER_US, 100 * NS_PER_MS));
	} else if (random_one_in(&world.random, world.scenario->preempt_odds)) {
		task_sleep(random_scale(&world.random, 20, 4 * NS_PER_US));
	}
}
