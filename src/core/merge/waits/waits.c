#include "core/merge/waits/waits.h"

#include "core/merge/waits/timer.h"
#include "core/ring/tag.h"
#include "io/format/sample.h"
#include "task/scan.h"

#include <errno.h>
#include <stdlib.h>

/* Bits of sched_switch's prev_state. With none of them set, the thread could have run on. */
#define STATE_BITS 0xff
#define STATE_UNINTERRUPTIBLE 0x02
#define STATE_DEAD_OR_ZOMBIE 0x30

struct waits {
	struct waits_config config;
	struct wait_scope scope;
	uint32_t first_event, event_count;
	uint64_t sample_type; /* of trailers */
	uint64_t tracked_ns;  /* from when every switch has been seen */
	struct wait_threads threads;
	struct wait_timer timer;
};

int waits_create(struct waits **out, const struct waits_config *config, struct wait_sink sink)
{
	struct waits *waits = calloc(1, sizeof(*waits));

	if (!waits)
		return -ENOMEM;
	waits->config = *config;
	waits->scope = *config->scope;
	waits->sample_type = config->events->attr.sample_type;
	waits->tracked_ns = config->tracked_ns;
	waits->threads.most_threads = config->most_threads;
	waits->threads.most_stack_bytes = config->most_stack_bytes;
	waits->threads.notifier = config->notifier;
	waits->timer.config = &waits->config;
	waits->timer.threads = &waits->threads;
	waits->timer.sink = sink;
	waits->timer.threshold_ns = config->scope->threshold_ns;
	waits->timer.is_paused = config->scope->starts_paused;
	while (!config->events[waits->first_event].is_off_cpu)
		waits->first_event++;
	while (config->events[waits->first_event + waits->event_count].is_off_cpu)
		waits->event_count++;
	for (size_t i = 0; i < waits->scope.tid_count; i++) {
		struct wait_thread *thread = wait_threads_add(&waits->threads, 0, waits->scope.tids[i]);

		if (thread)
			thread->is_target = true;
	}
	if (waits->threads.failed) {
		waits_destroy(waits);
		return -ENOMEM;
	}
	*out = waits;
	return 0;
}

void waits_destroy(struct waits *waits)
{
	if (waits)
		wait_threads_free(&waits->threads);
	free(waits);
}

bool waits_failed(const struct waits *waits)
{
	return waits->threads.failed;
}

bool waits_own(const struct waits *waits, uint32_t tag)
{
	return !(tag & TAG_SIDE_BAND) && tag_event(tag) - waits->first_event < waits->event_count;
}

const struct perf_event_attr *waits_attr(const struct waits *waits, uint32_t tag)
{
	return waits->config.header_info->events[tag_event(tag)].attr;
}

void waits_keep_stacks(struct waits *waits)
{
	wait_threads_keep_stacks(&waits->threads);
}

/* Whatever is uncounted of an open wait is dropped. */
static void set_phase(struct waits *waits, struct wait_thread *thread, enum thread_phase phase)
{
	wait_threads_clear_stack(&waits->threads, &thread->stack);
	thread->phase = phase;
	thread->kind = WAIT_BLOCKED;
}

static void begin_gap(struct waits *waits)
{
	struct wait_threads *threads = &waits->threads;

	/* The tid of a thread that has exited may be reused during the gap, without a FORK record to say so. */
	wait_threads_forget_exits(threads);
	/* Backwards, as a removal moves the last slot. The next scan finds those of whole CPUs that are still alive. */
	for (size_t i = threads->by_tid.count; i-- > 0;) {
		struct wait_thread *thread = threads->by_tid.slots[i].pointer;

		if (waits->scope.per_cpu)
			wait_threads_remove(threads, thread);
		else
			set_phase(waits, thread, THREAD_UNSEEN);
	}
}

void waits_start(struct waits *waits, uint64_t now_ns)
{
	waits->timer.has_started = true;
	waits->timer.counted_ns = max_u64(waits->timer.counted_ns, now_ns);
}

void waits_split(struct waits *waits, uint64_t now_ns)
{
	wait_timer_split(&waits->timer, now_ns);
}

void waits_step(struct waits *waits, enum waits_step step, uint64_t now_ns)
{
	waits->timer.now_ns = now_ns = max_u64(waits->timer.now_ns, now_ns);
	waits_split(waits, now_ns);
	if (step == WAITS_PAUSE || step == WAITS_RESUME)
		waits->timer.is_paused = step == WAITS_PAUSE;
	else
		waits->timer.in_gap = step == WAITS_GAP_BEGINS;
	if (step == WAITS_GAP_BEGINS)
		begin_gap(waits);
	if (step == WAITS_GAP_ENDS)
		waits->tracked_ns = max_u64(waits->tracked_ns, now_ns);
}

static bool is_tracked_at(const struct waits *waits, uint64_t time_ns)
{
	return !waits->timer.in_gap && time_ns >= waits->tracked_ns;
}

static bool covers_cpu(const struct waits *waits, uint32_t cpu)
{
	return !waits->scope.cpus || cpu_set_has(waits->scope.cpus, cpu);
}

static bool records_every_thread(const struct waits *waits)
{
	return waits->scope.per_cpu && !waits->scope.tracks_others;
}

static void forget_thread(struct waits *waits, uint32_t tid)
{
	struct wait_thread *thread = wait_threads_find(&waits->threads, tid);

	if (!thread)
		return;
	wait_timer_settle(&waits->timer, thread);
	wait_threads_remove(&waits->threads, thread);
}

static void take_exit(struct waits *waits, uint32_t tid)
{
	forget_thread(waits, tid);
	wait_threads_mark_exited(&waits->threads, tid, true);
}

/* Finds or adds it. NULL for one that has exited, for the idle task and others without a pid, and for one too many. */
static struct wait_thread *meet(struct waits *waits, uint32_t pid, uint32_t tid)
{
	if ((int32_t)pid <= 0 || (int32_t)tid <= 0)
		return NULL;

	struct wait_thread *thread = wait_threads_find(&waits->threads, tid);
	if (thread && !thread->pid)
		thread->pid = pid; /* one of the scope's tids */
	if (LIKELY(thread && thread->pid == pid))
		return thread;
	/* The tid has been reused, and the records of that were lost. */
	forget_thread(waits, tid);
	return wait_threads_has_exited(&waits->threads, tid) ? NULL : wait_threads_add(&waits->threads, pid, tid);
}

/* meet(), for a thread's own sample or switch. NULL too if that is from before or in a gap, or older than its last. */
static struct wait_thread *follow(struct waits *waits, uint32_t pid, uint32_t tid, uint64_t time_ns)
{
	struct wait_thread *thread = meet(waits, pid, tid);

	if (!thread)
		return NULL;
	thread->is_target |= !waits->scope.per_cpu && !waits->scope.tracks_others;
	if (!is_tracked_at(waits, time_ns) || time_ns < thread->switched_ns)
		return NULL;
	thread->switched_ns = time_ns;
	return thread;
}

/* Returns WAIT_KINDS for the last switch of a thread that has exited. */
static enum wait_kind kind_of(const struct event *event, const struct sample *sample)
{
	const struct raw_field field = event->thread_state;

	if (!sample->raw || (size_t)field.offset + field.size > sample->raw_size)
		return WAIT_BLOCKED;

	const uint8_t *bytes = sample->raw + field.offset;
	const uint64_t state = (field.size == sizeof(uint64_t) ? load_u64(bytes) : load_u32(bytes)) & STATE_BITS;
	if (state & STATE_DEAD_OR_ZOMBIE)
		return WAIT_KINDS;
	if (state & STATE_UNINTERRUPTIBLE)
		return WAIT_DISK;
	return state ? WAIT_SLEEPING : WAIT_PREEMPTED;
}

static void take_sample(struct waits *waits, const struct lane_entry *entry)
{
	const struct event *event = &waits->config.events[tag_event(entry->tag)];
	struct sample sample;

	if (!sample_parse(&event->attr, lane_entry_data(entry), &sample))
		return;

	struct wait_thread *thread = follow(waits, sample.pid, sample.tid, entry->time_ns);
	const enum wait_kind kind = kind_of(event, &sample);
	if (thread && kind == WAIT_KINDS) {
		take_exit(waits, thread->tid);
	} else if (thread) {
		wait_threads_borrow(&waits->threads, thread, lane_entry_data(entry),
				    tag_of_sample(tag_lane(entry->tag), tag_event(entry->tag)));
		thread->is_target = true;
		thread->phase = THREAD_STOPPING;
		thread->kind = kind;
	}
}

/* A switch-out without a sample: that was lost, or sampling was off, or the thread or CPU is outside the target. */
static void stop_unsampled(struct waits *waits, struct wait_thread *thread, uint32_t lane)
{
	const bool is_covered = covers_cpu(waits, waits->config.sources[lane].cpu);

	/* With -G, a lost sample cannot be told from a thread that has left the cgroup. */
	if (is_covered && waits->scope.per_cpu && waits->scope.tracks_others && wait_timer_is_running(&waits->timer))
		thread->is_target = false;
	set_phase(waits, thread, is_covered && thread->is_target ? THREAD_WAITING : THREAD_IGNORED);
	thread->stack.tag = tag_of_sample(lane, waits->first_event);
}

static void switch_out(struct waits *waits, struct wait_thread *thread, const struct lane_entry *entry)
{
	const struct perf_event_header *record = lane_entry_data(entry);

	/* A thread that holds an event twice has each record twice. */
	if (thread->phase == THREAD_STOPPING || thread->phase == THREAD_WAITING)
		thread->phase = THREAD_WAITING;
	else
		stop_unsampled(waits, thread, tag_lane(entry->tag));
	if (thread->kind == WAIT_BLOCKED && (record->misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT))
		thread->kind = WAIT_PREEMPTED;
	thread->since_ns = waits->timer.now_ns;
}

static void switch_in(struct waits *waits, struct wait_thread *thread, uint32_t lane, bool was_target)
{
	/* Its first record is a switch-in, so it has been off the CPU ever since switches have been tracked. */
	if (thread->phase == THREAD_UNSEEN && was_target && !waits->scope.cpus) {
		thread->phase = THREAD_WAITING;
		thread->since_ns = waits->tracked_ns;
		thread->stack.tag = tag_of_sample(lane, waits->first_event);
	}
	wait_timer_end_wait(&waits->timer, thread);
	set_phase(waits, thread, THREAD_RUNNING);
}

static void take_switch(struct waits *waits, const struct lane_entry *entry)
{
	const struct perf_event_header *record = lane_entry_data(entry);
	struct record_trailer trailer;

	record_trailer_read(record, waits->sample_type, &trailer);

	const struct wait_thread *known = wait_threads_find(&waits->threads, trailer.tid);
	const bool was_target =
		known ? known->is_target : records_every_thread(waits) && !waits->threads.warned_of_threads;
	struct wait_thread *thread = follow(waits, trailer.pid, trailer.tid, entry->time_ns);

	if (thread && (record->misc & PERF_RECORD_MISC_SWITCH_OUT))
		switch_out(waits, thread, entry);
	else if (thread)
		switch_in(waits, thread, tag_lane(entry->tag), was_target);
}

/* A new thread waits for nothing until it has run. One that execs takes over the tid of a leader that has exited. */
static void take_birth(struct waits *waits, uint32_t pid, uint32_t tid, enum thread_phase phase, uint64_t time_ns)
{
	wait_threads_mark_exited(&waits->threads, tid, false);
	/* A task's event reports the FORK of a child that does not inherit it, but not the EXIT. */
	if (!waits->scope.per_cpu && !wait_threads_find(&waits->threads, tid))
		return;

	struct wait_thread *thread = meet(waits, pid, tid);
	if (!thread)
		return;
	thread->born_ns = time_ns;
	thread->is_target |= records_every_thread(waits);
	if (is_tracked_at(waits, time_ns) && time_ns >= thread->switched_ns) {
		set_phase(waits, thread, phase);
		thread->switched_ns = time_ns;
	}
}

/* A sum's stack is named by the mappings at the time of its sample, so that must come before they change. */
static void settle_process(struct waits *waits, uint32_t pid)
{
	for (struct wait_thread *thread; (thread = wait_threads_first_summing(&waits->threads, pid));)
		wait_timer_settle(&waits->timer, thread);
}

static void take_tracking(struct waits *waits, const struct lane_entry *entry)
{
	const struct perf_event_header *record = lane_entry_data(entry);
	const struct record_task *task = (const void *)record;
	const struct record_comm *ids = (const void *)record; /* MMAP and MMAP2 start alike */

	switch (record->type) {
	case PERF_RECORD_SWITCH:
	case PERF_RECORD_SWITCH_CPU_WIDE:
		take_switch(waits, entry);
		break;
	case PERF_RECORD_FORK:
		take_birth(waits, task->pid, task->tid, THREAD_IGNORED, entry->time_ns);
		break;
	case PERF_RECORD_EXIT:
		take_exit(waits, task->tid);
		break;
	case PERF_RECORD_COMM:
		settle_process(waits, ids->pid);
		if (record->misc & PERF_RECORD_MISC_COMM_EXEC)
			take_birth(waits, ids->pid, ids->tid, THREAD_RUNNING, entry->time_ns);
		break;
	case PERF_RECORD_MMAP:
	case PERF_RECORD_MMAP2:
		if (!(record->misc & PERF_RECORD_MISC_MMAP_DATA))
			settle_process(waits, ids->pid);
		break;
	default:
		break;
	}
}

static uint32_t lane_of_cpu(const struct waits *waits, uint32_t cpu)
{
	uint32_t lane = 0;

	while (lane + 1 < waits->config.source_count && waits->config.sources[lane].cpu != cpu)
		lane++;
	return lane;
}

/* For a thread that has had no record since the scan. If that found it asleep, it has slept since its last record. */
static void take_state(struct waits *waits, struct wait_thread *thread, const struct record_thread_state *found)
{
	if (found->state == SCANNED_RUNNABLE) {
		if (thread->phase == THREAD_UNSEEN)
			thread->kind = WAIT_PREEMPTED;
		return;
	}
	if (!thread->is_target || !covers_cpu(waits, found->cpu) || found->cgroup >= waits->event_count ||
	    thread->phase == THREAD_RUNNING || thread->phase == THREAD_STOPPING)
		return;
	if (!wait_thread_is_waiting(thread)) {
		thread->phase = THREAD_FOUND_WAITING;
		thread->since_ns = max_u64(thread->switched_ns, waits->tracked_ns);
	} else if (thread->stack.sample || thread->kind != WAIT_BLOCKED) {
		return;
	}
	thread->kind = found->state == SCANNED_UNINTERRUPTIBLE ? WAIT_DISK : WAIT_SLEEPING;
	thread->stack.user_ip = found->user_ip;
	thread->stack.tag = tag_of_sample(lane_of_cpu(waits, found->cpu), waits->first_event + found->cgroup);
}

/* Takes a record of a scan of /proc. Its time is from just before the thread's state was read. */
static void take_scanned(struct waits *waits, const struct lane_entry *entry)
{
	const struct perf_event_header *record = lane_entry_data(entry);
	const struct record_thread_state *found = (const void *)record;
	struct record_trailer trailer;

	if (record->type != RECORD_THREAD_STATE && record->type != PERF_RECORD_EXIT)
		return;
	record_trailer_read(record, waits->sample_type, &trailer);

	const bool is_gone = record->type == PERF_RECORD_EXIT || found->state == SCANNED_EXITING;
	struct wait_thread *thread = wait_threads_find(&waits->threads, trailer.tid);
	if (!is_tracked_at(waits, entry->time_ns) || (!thread && !waits->scope.per_cpu))
		return;
	if (is_gone) {
		if (!thread || thread->born_ns < entry->time_ns)
			take_exit(waits, trailer.tid);
		return;
	}
	thread = meet(waits, trailer.pid, trailer.tid);
	if (!thread)
		return;
	thread->is_target |= waits->scope.per_cpu;
	if (thread->switched_ns < entry->time_ns)
		take_state(waits, thread, found);
}

void waits_take(struct waits *waits, const struct lane_entry *entry, uint64_t now_ns)
{
	waits->timer.now_ns = max_u64(waits->timer.now_ns, now_ns);
	if (entry->tag == TAG_SYNTHESIZED)
		take_scanned(waits, entry);
	else if (entry->tag & TAG_SIDE_BAND)
		take_tracking(waits, entry);
	else if (waits_own(waits, entry->tag))
		take_sample(waits, entry);
}
