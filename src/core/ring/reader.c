#include "core/ring/reader.h"

#include "base/file.h"
#include "core/ring/drain.h"
#include "core/ring/snapshot.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#define CLOCK_MARGIN_NS (5 * NS_PER_US) /* the kernel's fast clock is not quite the vDSO's */
#define EVERYTHING_NS (TIME_NEVER - 1)	/* a watermark above every record, but not yet the end of the lane */
#define FIRST_RETURN_DELAY_NS (5 * NS_PER_S)
#define LONGEST_RETURN_DELAY_NS (80 * NS_PER_S)

struct reader {
	struct reader_config config;
	struct thread thread;
	int waker;

	/* Held for a whole pass, and makes its holder the lane's producer. Others take it only for a moment, and
	 * rarely. */
	pthread_mutex_t pass_lock;
	struct catalog catalog;
	struct drain drain;

	/* The thread's own. */
	struct snapshot snapshot;
	uint64_t watermark_ns, snapshot_done_ns;
	uint64_t answered_ns; /* the last request that the merger was told about */
	uint64_t return_at_ns, return_delay_ns;

	/* The merger writes, the thread reads. */
	_Alignas(CACHE_LINE) _Atomic uint64_t requested_ns;
	_Atomic uint64_t stop_ns;
	_Atomic uint64_t snapshot_until_ns;
	uint64_t snapshot_from_ns; /* published by snapshot_until_ns */
	_Atomic bool dismissed;

	/* The merger's own: one more than `passes` when the thread was moved off its CPU; 0 once that is undone. */
	uint64_t displaced_mark;

	/* Whoever makes a pass writes, the merger reads. All relaxed: each stands alone, and the merger's bell, rung
	 * after a store and read before a load, makes sure that the merger gets to see it. */
	_Alignas(CACHE_LINE) _Atomic uint64_t passes, full_passes;
	_Atomic uint64_t trigger_ns;
	_Atomic bool needs_room; /* the merger clears it */
	_Atomic bool saw_damage;
};

/* With the lock held. */
static void note_findings(struct reader *reader, const struct drain_result *result)
{
	/* Relaxed: see the fields. */
	if (result->trigger_ns)
		atomic_store_explicit(&reader->trigger_ns, result->trigger_ns, memory_order_relaxed);
	if (result->ring_was_full)
		atomic_fetch_add_explicit(&reader->full_passes, 1, memory_order_relaxed);
	if (result->damaged)
		atomic_store_explicit(&reader->saw_damage, true, memory_order_relaxed);
}

/* With the lock held. */
static void note_own_pass(struct reader *reader, const struct drain_result *result)
{
	note_findings(reader, result);
	/* Relaxed: see the fields. */
	atomic_fetch_add_explicit(&reader->passes, 1, memory_order_relaxed);
	atomic_store_explicit(&reader->needs_room, result->needs_room, memory_order_relaxed);
	reader->watermark_ns = max_u64(reader->watermark_ns, result->watermark_ns);
	/* Only now, so that a merger that sees the end also sees the last pass's figures. */
	if (reader->watermark_ns == EVERYTHING_NS) {
		reader->watermark_ns = TIME_NEVER;
		lane_publish(reader->drain.lane, TIME_NEVER);
	}
}

/* A CPU that starved the reader, or went offline, may be fine by now. Each try that fails delays the next. */
static void consider_returning(struct reader *reader, bool on_own_cpu, uint64_t now_ns)
{
	if (on_own_cpu || !reader->config.source.home) {
		reader->return_at_ns = 0;
	} else if (!reader->return_at_ns) {
		reader->return_at_ns = now_ns + reader->return_delay_ns;
		reader->return_delay_ns = min_u64(2 * reader->return_delay_ns, LONGEST_RETURN_DELAY_NS);
	} else if (now_ns >= reader->return_at_ns) {
		reader->return_at_ns = 0;
		thread_set_cpus(NULL, reader->config.source.home);
	}
}

static void tell_merger(struct reader *reader, const struct drain_result *result, uint64_t requested_ns)
{
	const bool answers = reader->answered_ns < requested_ns && requested_ns <= reader->watermark_ns;

	if (answers)
		reader->answered_ns = requested_ns;
	if (!result->needs_room && (answers || reader->watermark_ns == TIME_NEVER))
		doorbell_knock(reader->config.merger_bell);
	else if (result->needs_room || result->moved)
		doorbell_ring(reader->config.merger_bell);
}

/* Makes one pass. Returns how long the thread may sleep before it must make another. */
static uint64_t make_pass(struct reader *reader)
{
	/* Acquire, paired with reader_request() and reader_request_end(): read before the clock is. */
	const uint64_t requested_ns = atomic_load_explicit(&reader->requested_ns, memory_order_acquire);
	const uint64_t stop_ns = atomic_load_explicit(&reader->stop_ns, memory_order_acquire);
	const uint64_t now_ns = record_clock_now(reader->config.clock);
	const bool on_own_cpu = thread_current_cpu() == (int32_t)reader->config.source.cpu;
	struct drain_order order = {
		.complete_ns = sub_or_zero(now_ns, on_own_cpu ? CLOCK_MARGIN_NS : READER_SLACK_NS),
		.hold_back = !on_own_cpu,
		.may_shed = stop_ns == TIME_NEVER && !reader->config.never_shed,
	};

	if (order.complete_ns >= stop_ns)
		order = (struct drain_order){ .complete_ns = EVERYTHING_NS };
	pthread_mutex_lock(&reader->pass_lock);
	const struct drain_result result = drain_pass(&reader->drain, order);
	note_own_pass(reader, &result);
	pthread_mutex_unlock(&reader->pass_lock);
	tell_merger(reader, &result, requested_ns);
	if (stop_ns == TIME_NEVER)
		consider_returning(reader, on_own_cpu, now_ns);

	const uint64_t due_ns = reader->watermark_ns < requested_ns ? min_u64(requested_ns, stop_ns) : stop_ns;
	/* A lane that is full of records newer than the watermark gets room only once time has passed. */
	const bool waits_for_room = result.needs_room && result.watermark_ns < order.complete_ns;
	return waits_for_room || due_ns == TIME_NEVER ? TIME_NEVER : sub_or_zero(due_ns, order.complete_ns);
}

static void serve_snapshot(struct reader *reader)
{
	/* Acquire, paired with reader_request_snapshot(): snapshot_from_ns is set. */
	const uint64_t until_ns = atomic_load_explicit(&reader->snapshot_until_ns, memory_order_acquire);

	if (until_ns == reader->snapshot_done_ns)
		return;
	pthread_mutex_lock(&reader->pass_lock);
	snapshot_take(&reader->snapshot, &reader->catalog, reader->snapshot_from_ns, until_ns);
	pthread_mutex_unlock(&reader->pass_lock);
	reader->snapshot_done_ns = until_ns;
	doorbell_ring(reader->config.merger_bell);
}

static void run_reader(void *argument)
{
	struct reader *reader = argument;

	if (reader->config.source.home)
		thread_set_cpus(NULL, reader->config.source.home);
	/* Acquire, paired with reader_dismiss(). */
	while (!atomic_load_explicit(&reader->dismissed, memory_order_acquire)) {
		uint64_t timeout_ns = TIME_NEVER;

		serve_snapshot(reader);
		if (reader->watermark_ns != TIME_NEVER)
			timeout_ns = make_pass(reader);
		if (reader->watermark_ns == TIME_NEVER)
			waker_wait(reader->waker, -1, TIME_NEVER);
		else
			waker_wait(reader->waker, reader->config.source.ring.fd, timeout_ns);
	}
}

static int prepare(struct reader *reader, struct error *err)
{
	const struct reader_config *config = &reader->config;
	const struct reader_source *source = &config->source;

	reader->waker = waker_create(err);
	if (reader->waker < 0)
		return err->code;
	reader->drain = (struct drain){ .ring = source->ring,
					.lane_index = config->lane_index,
					.cpu = source->cpu,
					.sample_type = config->sample_type,
					.catalog = &reader->catalog };
	if (lane_create_growing(&reader->drain.lane, config->lane_bytes, config->lane_most_bytes, config->lane_pool) <
		    0 ||
	    listing_init(&reader->drain.listing, source->ring.size, config->sample_type) < 0)
		return error_no_memory(err);
	reader->drain.listing.end = ring_tail(&source->ring);
	if (source->backward_ring.page && snapshot_init(&reader->snapshot, &source->backward_ring, config->lane_index,
							source->cpu, config->sample_type) < 0)
		return error_no_memory(err);
	return 0;
}

int reader_create(struct reader **out, const struct reader_config *config, struct error *err)
{
	struct reader *reader = aligned_alloc(CACHE_LINE, sizeof(*reader));

	if (!reader)
		return error_no_memory(err);
	*reader = (struct reader){ .config = *config,
				   .catalog = { .events = config->events, .wanted = config->tag_events },
				   .return_delay_ns = FIRST_RETURN_DELAY_NS,
				   .stop_ns = TIME_NEVER };
	pthread_mutex_init(&reader->pass_lock, NULL);
	if (prepare(reader, err) < 0) {
		reader_destroy(reader);
		return err->code;
	}
	*out = reader;
	return 0;
}

int reader_add_id(struct reader *reader, uint64_t id, size_t event, uint64_t file_id)
{
	pthread_mutex_lock(&reader->pass_lock);
	const int rc = catalog_add(&reader->catalog, id, event, file_id);
	pthread_mutex_unlock(&reader->pass_lock);
	return rc;
}

int reader_start(struct reader *reader, struct error *err)
{
	char name[24];

	snprintf(name, sizeof(name), "fastrec-cpu%u", reader->config.source.cpu);
	return thread_start(&reader->thread, name, reader->config.priority, run_reader, reader, err);
}

void reader_dismiss(struct reader *reader)
{
	/* Relaxed, as only dismissers store it. */
	if (!reader->thread.started || atomic_load_explicit(&reader->dismissed, memory_order_relaxed))
		return;
	/* Its own CPU may never let it run again. */
	thread_set_cpus(&reader->thread, reader->config.allowed_cpus);
	/* Release, paired with run_reader(). */
	atomic_store_explicit(&reader->dismissed, true, memory_order_release);
	waker_signal(reader->waker);
}

uint64_t reader_join(struct reader *reader)
{
	reader_dismiss(reader);
	thread_join(&reader->thread);
	return reader->thread.cpu_ns;
}

void reader_destroy(struct reader *reader)
{
	if (!reader)
		return;
	reader_join(reader);
	snapshot_free(&reader->snapshot);
	listing_free(&reader->drain.listing);
	lane_destroy(reader->drain.lane);
	catalog_free(&reader->catalog);
	pthread_mutex_destroy(&reader->pass_lock);
	file_close(&reader->waker);
	free(reader);
}

struct lane *reader_lane(const struct reader *reader)
{
	return reader->drain.lane;
}

struct lane *reader_snapshot_lane(const struct reader *reader)
{
	return reader->snapshot.lane;
}

struct reader_status reader_status(struct reader *reader)
{
	/* Relaxed: see the fields. */
	return (struct reader_status){ .passes = atomic_load_explicit(&reader->passes, memory_order_relaxed),
				       .full_passes = atomic_load_explicit(&reader->full_passes, memory_order_relaxed),
				       .trigger_ns = atomic_load_explicit(&reader->trigger_ns, memory_order_relaxed),
				       .needs_room = atomic_load_explicit(&reader->needs_room, memory_order_relaxed) };
}

bool reader_saw_damage(struct reader *reader)
{
	/* Relaxed: see the fields. */
	return atomic_load_explicit(&reader->saw_damage, memory_order_relaxed);
}

struct ring reader_ring(const struct reader *reader)
{
	return reader->config.source.ring;
}

bool reader_stand_in(struct reader *reader, uint64_t time_ns)
{
	const uint64_t complete_ns = sub_or_zero(record_clock_now(reader->config.clock), READER_SLACK_NS);

	if (complete_ns < time_ns || pthread_mutex_trylock(&reader->pass_lock))
		return false;

	const struct drain_result result =
		drain_pass(&reader->drain, (struct drain_order){ .complete_ns = complete_ns, .hold_back = true });
	note_findings(reader, &result);
	pthread_mutex_unlock(&reader->pass_lock);
	return !result.needs_room;
}

void reader_request(struct reader *reader, uint64_t time_ns)
{
	/* Release, paired with make_pass(). */
	atomic_store_explicit(&reader->requested_ns, time_ns, memory_order_release);
	waker_signal(reader->waker);
}

void reader_request_end(struct reader *reader, uint64_t stop_ns)
{
	/* Release, paired with make_pass(). */
	atomic_store_explicit(&reader->stop_ns, stop_ns, memory_order_release);
	waker_signal(reader->waker);
}

void reader_offer_room(struct reader *reader)
{
	/* Relaxed: if this wipes out a newer wish, the signal below still makes the reader try again. */
	atomic_store_explicit(&reader->needs_room, false, memory_order_relaxed);
	waker_signal(reader->waker);
}

void reader_request_snapshot(struct reader *reader, uint64_t from_ns, uint64_t until_ns)
{
	reader->snapshot_from_ns = from_ns;
	/* Release, paired with serve_snapshot(). */
	atomic_store_explicit(&reader->snapshot_until_ns, until_ns, memory_order_release);
	waker_signal(reader->waker);
}

void reader_displace(struct reader *reader)
{
	const uint64_t mark = reader_status(reader).passes + 1;
	struct cpu_set cpus = *reader->config.allowed_cpus;

	/* If the last move did not help, it may be the other CPUs that are taken. */
	reader->displaced_mark = reader->displaced_mark == mark ? 0 : mark;
	if (reader->displaced_mark)
		cpu_set_remove(&cpus, reader->config.source.cpu);
	if (cpu_set_count(&cpus))
		thread_set_cpus(&reader->thread, &cpus);
}
