#include "symbol/jit/keep/keeper.h"

#include "base/threads/lock.h"
#include "base/threads/thread.h"
#include "symbol/jit/keep/rounds.h"

#include <errno.h>
#include <stdlib.h>

#define MAX_DRIFT_SHARE 1000 /* two clocks drift apart by less than one part in this many */

struct keeper {
	struct keeper_config config;
	pthread_mutex_t next_lock;   /* for calls to config.next; taken after rounds.lock */
	struct cpu_set cpus;	     /* the owner's; the thread's starter may be confined to one */
	_Atomic uint64_t held_files; /* whose ends have not been passed on */

	/* Guarded by rounds.lock. */
	struct rounds rounds;
	struct thread thread;
	uint64_t shift_read_ns;
	bool has_failed;
};

int keeper_create(struct keeper **out, const struct keeper_config *config)
{
	struct keeper *keeper = calloc(1, sizeof(*keeper));

	if (!keeper)
		return -ENOMEM;
	keeper->config = *config;
	lock_init_inheriting(&keeper->next_lock);
	thread_get_cpus(&keeper->cpus);
	rounds_init(&keeper->rounds, &config->notifier);
	*out = keeper;
	return 0;
}

void keeper_destroy(struct keeper *keeper)
{
	if (!keeper)
		return;
	rounds_stop(&keeper->rounds);
	thread_join(&keeper->thread);
	rounds_free(&keeper->rounds);
	pthread_mutex_destroy(&keeper->next_lock);
	free(keeper);
}

static void pass_file_end(struct keeper *keeper, uint32_t sequence)
{
	const struct symbol_listener *next = &keeper->config.next;

	pthread_mutex_lock(&keeper->next_lock);
	if (next->on_file_end)
		next->on_file_end(next->context, sequence);
	pthread_mutex_unlock(&keeper->next_lock);
}

static void release_file(void *context, uint32_t sequence)
{
	struct keeper *keeper = context;

	pass_file_end(keeper, sequence);
	/* Release, paired with on_file_end(): a file that is not held then follows this one. */
	atomic_fetch_sub_explicit(&keeper->held_files, 1, memory_order_release);
}

static void give_up(struct keeper *keeper, const struct error *err)
{
	const struct buf *files = &keeper->rounds.ended_files;

	notify(&keeper->config.notifier, NOTE_WARNING, "no perf maps are kept: %s", err->text);
	keeper->has_failed = true;
	for (size_t at = 0; at < files->size; at += sizeof(uint32_t))
		release_file(keeper, load_u32(files->data + at));
}

static void run(void *argument)
{
	struct keeper *keeper = argument;
	const struct outbox_config config = { keeper->config.store, release_file, keeper };
	struct error err;

	thread_set_cpus(NULL, &keeper->cpus);
	if (rounds_run(&keeper->rounds, &config, &err) == 0)
		return;
	pthread_mutex_lock(&keeper->rounds.lock);
	give_up(keeper, &err);
	pthread_mutex_unlock(&keeper->rounds.lock);
}

/* A delay between the readings of the two clocks makes the shift seem lower, so a lower one is believed slowly. */
static void learn_shift(struct keeper *keeper, uint64_t record_now_ns)
{
	const uint64_t now_ns = clock_now_ns(CLOCK_MONOTONIC);
	const uint64_t fall_ns = keeper->rounds.shift_ns - (record_now_ns - now_ns);

	if (!keeper->shift_read_ns || fall_ns > NS_PER_S)
		keeper->rounds.shift_ns -= fall_ns;
	else
		keeper->rounds.shift_ns -= min_u64(fall_ns, (now_ns - keeper->shift_read_ns) / MAX_DRIFT_SHARE);
	keeper->shift_read_ns = now_ns;
}

static void learn(struct keeper *keeper, const struct perf_event_header *record, uint64_t time_ns, uint64_t now_ns,
		  bool early)
{
	struct rounds *rounds = &keeper->rounds;
	struct error err;

	roster_learn(&rounds->roster, record, time_ns, now_ns, early);
	if (!rounds->roster.count)
		return;
	learn_shift(keeper, now_ns);
	if (rounds->roster.due.count)
		pthread_cond_signal(&rounds->changed);
	if (!keeper->thread.started &&
	    thread_start(&keeper->thread, "fastrec-jit", (struct thread_priority){ 0 }, run, keeper, &err) < 0)
		give_up(keeper, &err);
}

static void on_task(void *context, const struct perf_event_header *record, uint64_t time_ns, uint64_t now_ns,
		    bool early)
{
	struct keeper *keeper = context;

	pthread_mutex_lock(&keeper->rounds.lock);
	if (!keeper->has_failed)
		learn(keeper, record, time_ns, now_ns, early);
	pthread_mutex_unlock(&keeper->rounds.lock);
}

static void on_file_end(void *context, uint32_t sequence)
{
	struct keeper *keeper = context;
	struct rounds *rounds = &keeper->rounds;

	pthread_mutex_lock(&rounds->lock);

	/* Acquire, paired with release_file(). */
	bool is_held = !keeper->has_failed &&
		       (rounds->roster.count || atomic_load_explicit(&keeper->held_files, memory_order_acquire));
	if (is_held) {
		buf_append_u32(&rounds->ended_files, sequence);
		is_held = !rounds->ended_files.failed;
	}
	if (is_held) {
		/* Relaxed: rounds.lock orders it before release_file() for this file. */
		atomic_fetch_add_explicit(&keeper->held_files, 1, memory_order_relaxed);
		pthread_cond_signal(&rounds->changed);
	} else {
		rounds->next_sequence = sequence + 1;
	}
	pthread_mutex_unlock(&rounds->lock);
	if (!is_held)
		pass_file_end(keeper, sequence);
}

static void on_run(void *context, uint64_t run_id)
{
	const struct symbol_listener *next = &((const struct keeper *)context)->config.next;

	if (next->on_run)
		next->on_run(next->context, run_id);
}

static void on_sampled(void *context, const struct sampled_binary *binary, uint32_t sequence)
{
	struct keeper *keeper = context;
	const struct symbol_listener *next = &keeper->config.next;

	pthread_mutex_lock(&keeper->next_lock);
	if (next->on_sampled)
		next->on_sampled(next->context, binary, sequence);
	pthread_mutex_unlock(&keeper->next_lock);
}

struct symbol_listener keeper_listener(struct keeper *keeper)
{
	return (struct symbol_listener){ on_run, on_task, on_sampled, on_file_end, keeper };
}
