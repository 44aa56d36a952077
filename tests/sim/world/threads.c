#include "sim/world/threads.h"

#include "base/threads/thread.h"
#include "sim/verdict.h"
#include "sim/world/disk.h"
#include "sim/world/scheduler.h"

#include <errno.h>

#define FIRST_DESCRIPTOR 0x40000000 /* beyond any real one, as the product closes its wakers */
#define WALL_CLOCK_SHIFT_NS (1700000000 * NS_PER_S)
#define SPIN_WINDOW_NS (5 * NS_PER_MS)

/* The rings' come first. */
static struct descriptor {
	bool readable;
	struct task *poller;
} descriptors[3 * SIM_MAX_CPUS];

static uint32_t descriptor_count = SIM_MAX_CPUS;
static bool told_home[SIM_MAX_CPUS];
static uint64_t window_start_ns, window_reads;

/* Every turn of the merger's or a reader's loop reads the clock, so a busy loop shows as reads with nothing done. */
static void watch_for_spinning(void)
{
	/* After a failure nothing is written, so the dumps that remain would look like no progress. */
	if (disk.failed || world.progress_ns > window_start_ns || world.now_ns > window_start_ns + SPIN_WINDOW_NS) {
		window_start_ns = world.now_ns;
		window_reads = 0;
	}
	REQUIRE(++window_reads < 100 + 30 * world.scenario->cpus, "spin",
		"the clock was read %" PRIu64 " times in %" PRIu64 " us in which nothing was made or written",
		window_reads, (world.now_ns - window_start_ns) / NS_PER_US);
}

uint64_t clock_now_ns(clockid_t clock)
{
	watch_for_spinning();

	const uint64_t now_ns = world.now_ns;
	PREEMPTION_POINT();
	return now_ns + (clock == CLOCK_REALTIME ? WALL_CLOCK_SHIFT_NS : 0);
}

static struct task *task_of(const struct thread *thread)
{
	return thread ? (struct task *)(uintptr_t)thread->handle : task_current();
}

int thread_start(struct thread *thread, const char *name, struct thread_priority priority, void (*run)(void *),
		 void *argument, struct error *err)
{
	(void)priority;
	(void)err;
	*thread = (struct thread){ .handle = (pthread_t)(uintptr_t)task_start(name, true, run, argument),
				   .started = true };
	PREEMPTION_POINT();
	return 0;
}

void thread_join(struct thread *thread)
{
	if (thread->started)
		task_join(task_of(thread));
	thread->started = false;
}

/* Priorities are not simulated. */
bool thread_may_choose_realtime(void)
{
	return false;
}

void thread_set_realtime(const struct thread *thread, bool realtime)
{
	(void)thread;
	(void)realtime;
}

void thread_yield(void)
{
	PREEMPTION_POINT();
}

/* The product asks for one CPU, for all, or for all but one. */
int thread_set_cpus(const struct thread *thread, const struct cpu_set *cpus)
{
	const uint32_t usable = (uint32_t)world.scenario->usable_cpus, first = cpu_set_next(cpus, 0);
	uint32_t except = 0;

	PREEMPTION_POINT();
	if (first >= usable)
		return -EINVAL;
	while (cpu_set_has(cpus, except))
		except++;
	achieve_if(FEAT_displaced_reader, thread && except < usable);
	if (cpu_set_count(cpus) == 1)
		task_confine(task_of(thread), first, 1, NO_CPU);
	else
		task_confine(task_of(thread), 0, usable, except);
	return 0;
}

void thread_get_cpus(struct cpu_set *cpus)
{
	*cpus = (struct cpu_set){ 0 };
	for (uint32_t cpu = 0; cpu < world.scenario->usable_cpus; cpu++)
		cpu_set_add(cpus, cpu);
}

int32_t thread_current_cpu(void)
{
	PREEMPTION_POINT();

	const uint32_t cpu = task_cpu();
	/* Which thread is a ring's reader shows only when that first polls it. */
	told_home[cpu] |= !descriptors[cpu].poller || descriptors[cpu].poller == task_current();
	PREEMPTION_POINT();
	return (int32_t)cpu;
}

bool reader_believes_it_is_home(uint32_t cpu)
{
	return told_home[cpu];
}

void futex_wait(_Atomic uint32_t *word, uint32_t expected, uint64_t timeout_ns)
{
	PREEMPTION_POINT();
	if (*word == expected && !random_one_in(&world.random, 256))
		task_wait((const void *)word, timeout_ns);
}

void futex_wake(_Atomic uint32_t *word, int32_t waiters)
{
	PREEMPTION_POINT();
	task_wake((const void *)word, (uint32_t)waiters);
}

int waker_create(struct error *err)
{
	(void)err;
	return FIRST_DESCRIPTOR + (int)descriptor_count++;
}

/* The task itself is the channel of those who join it. */
static const void *poll_channel(const struct task *task)
{
	return (const char *)task + 1;
}

static void make_readable(int fd)
{
	struct descriptor *descriptor = &descriptors[fd - FIRST_DESCRIPTOR];

	descriptor->readable = true;
	if (descriptor->poller)
		task_wake(poll_channel(descriptor->poller), 1);
}

static bool poll_descriptor(int fd)
{
	if (fd < 0)
		return false;
	descriptors[fd - FIRST_DESCRIPTOR].poller = task_current();
	return descriptors[fd - FIRST_DESCRIPTOR].readable;
}

void waker_signal(int waker)
{
	PREEMPTION_POINT();
	make_readable(waker);
}

void waker_clear(int waker)
{
	descriptors[waker - FIRST_DESCRIPTOR].readable = false;
}

bool waker_wait(int waker, int fd, uint64_t timeout_ns)
{
	if (fd >= 0)
		told_home[fd - FIRST_DESCRIPTOR] = false;
	PREEMPTION_POINT();

	const bool ring_is_readable = poll_descriptor(fd);
	if (!poll_descriptor(waker) && !ring_is_readable)
		task_wait(poll_channel(task_current()), timeout_ns);
	if (fd >= 0)
		waker_clear(fd);
	if (poll_descriptor(waker)) {
		PREEMPTION_POINT();
		waker_clear(waker);
	}
	return true;
}

int ring_descriptor(uint32_t cpu)
{
	return FIRST_DESCRIPTOR + (int)cpu;
}

void ring_descriptor_signal(uint32_t cpu)
{
	make_readable(ring_descriptor(cpu));
}

/* A mutex starts zeroed, and its first byte is all that these use. */
enum {
	UNLOCKED,
	LOCKED,
	CONTENDED
};

int __wrap_pthread_mutex_lock(pthread_mutex_t *mutex);
int __wrap_pthread_mutex_unlock(pthread_mutex_t *mutex);

int __wrap_pthread_mutex_lock(pthread_mutex_t *mutex)
{
	uint8_t *state = (uint8_t *)mutex;

	PREEMPTION_POINT();
	while (*state != UNLOCKED) {
		*state = CONTENDED;
		task_wait(mutex, TIME_NEVER);
	}
	*state = LOCKED;
	return 0;
}

int __wrap_pthread_mutex_unlock(pthread_mutex_t *mutex)
{
	uint8_t *state = (uint8_t *)mutex;

	REQUIRE(*state != UNLOCKED, "lock", "a mutex was unlocked twice");
	if (*state == CONTENDED)
		task_wake(mutex, UINT32_MAX);
	*state = UNLOCKED;
	PREEMPTION_POINT();
	return 0;
}
