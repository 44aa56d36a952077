#include "core/ring/reader.h"

#include "base/system/file.h"
#include "core/ring/drain.h"
#include "core/ring/snapshot.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#define CLOCK_MARGIN_NS (5 * NS_PER_US) /* the kernel's fast clock is not quite the vDSO's */
#define DRAINED_NS (TIME_NEVER - 1)	/* a watermark above every record, but not yet the end of the lane */
#define FIRST_RETURN_DELAY_NS (5 * NS_PER_S)
#define LONGEST_RETURN_DELAY_NS (80 * NS_PER_S)
#define TRIM_PERIOD_NS (2 * NS_PER_S)
#define WORTH_TELLING_BYTES (1536 * KIB)
#define HUNG_UP_REST_NS (10 * NS_PER_MS)

struct reader {
	struct reader_config config;
	struct thread thread;
	int waker;
	struct id_map all_ids; /* the creator's */
	struct id_handover ids;

	/* The thread's own. */
	struct drain drain;
	struct snapshot snapshot;
	uint64_t watermark_ns, snapshot_done_ns;
	uint64_t answered_ns; /* the last request that the merger was told about */
	uint64_t told_bytes;  /* lane_filled() when the merger was last woken */
	uint64_t return_at_ns, return_delay_ns, away_ns;
	uint64_t trim_ns; /* when to give unused memory back; TIME_NEVER if there is none */

	/* The merger writes, the thread reads. */
	_Alignas(CACHE_LINE) _Atomic uint64_t requested_ns;
	_Atomic uint64_t stop_ns;
	_Atomic uint64_t snapshot_until_ns;
	uint64_t snapshot_from_ns; /* published by snapshot_until_ns */
	_Atomic bool dismissed;

	/* The merger's own: whether the last reader_displace() excluded the reader's CPU, and `passes` at that time. */
	bool is_displaced;
	uint64_t displaced_passes;

	/* The thread writes, reader_status() reads. All relaxed: each stands alone, and a bell that is rung after the
	 * store makes sure that its sleeper gets to see it. */
	_Alignas(CACHE_LINE) _Atomic uint64_t passes, full_passes, shed_samples;
	_Atomic uint64_t trigger_ns;
	_Atomic bool needs_room; /* the merger clears it */
	_Atomic bool saw_damage;
};

static void show_result(struct reader *reader, const struct drain_result *result)
{
	/* Relaxed: see the fields. */
	if (result->trigger_ns)
		atomic_store_explicit(&reader->trigger_ns, result->trigger_ns, memory_order_relaxed);
	if (result->damaged)
		atomic_store_explicit(&reader->saw_damage, true, memory_order_relaxed);
	if (result->ring_was_full || result->shed_samples) {
		atomic_fetch_add_explicit(&reader->full_passes, result->ring_was_full, memory_order_relaxed);
		atomic_fetch_add_explicit(&reader->shed_samples, result->shed_samples, memory_order_relaxed);
		housekeeping_signal_raise(reader->config.housekeeping);
	}
	atomic_fetch_add_explicit(&reader->passes, 1, memory_order_relaxed);
	atomic_store_explicit(&reader->needs_room, result->needs_room, memory_order_relaxed);
	reader->watermark_ns = max_u64(reader->watermark_ns, result->watermark_ns);
	/* Only now, so that a merger that sees the end also sees the last pass's figures. */
	if (reader->watermark_ns == DRAINED_NS) {
		reader->watermark_ns = TIME_NEVER;
		lane_publish(reader->drain.lane, TIME_NEVER);
	}
}

uint64_t reader_return_delay_ns(uint64_t last_delay_ns, uint64_t at_home_ns)
{
	if (at_home_ns > LONGEST_RETURN_DELAY_NS)
		return FIRST_RETURN_DELAY_NS;
	return clamp_u64(2 * last_delay_ns, FIRST_RETURN_DELAY_NS, LONGEST_RETURN_DELAY_NS);
}

/* A CPU that starved the reader, or went offline, may be fine by now. */
static void consider_returning(struct reader *reader, bool on_own_cpu, uint64_t now_ns)
{
	if (on_own_cpu || !reader->config.source.home) {
		reader->return_at_ns = 0;
		return;
	}
	if (!reader->return_at_ns) {
		reader->return_delay_ns = reader_return_delay_ns(reader->return_delay_ns, now_ns - reader->away_ns);
		reader->return_at_ns = now_ns + reader->return_delay_ns;
	} else if (now_ns >= reader->return_at_ns) {
		reader->return_at_ns = 0;
		thread_set_cpus(NULL, reader->config.source.home);
	}
	reader->away_ns = now_ns;
}

static void plan_trim(struct reader *reader, uint64_t now_ns)
{
	reader->trim_ns = min_u64(reader->trim_ns, now_ns + TRIM_PERIOD_NS);
}

static void trim_if_due(struct reader *reader, uint64_t now_ns)
{
	if (now_ns < reader->trim_ns)
		return;
	reader->trim_ns = TIME_NEVER;
	ring_index_trim(&reader->drain.index);

	const bool snapshot_has_more = reader->snapshot.lane && lane_trim(reader->snapshot.lane);
	if (lane_trim(reader->drain.lane) || snapshot_has_more)
		plan_trim(reader, now_ns);
}

/* Trimmed stack dumps are small, so several passes make one wake-up. A flush or a cut finds the rest. */
static bool is_worth_telling(const struct reader *reader, const struct drain_result *result)
{
	const struct lane *lane = reader->drain.lane;

	return !reader->drain.ring.has_dumps || result->trigger_ns ||
	       lane_filled(lane) - reader->told_bytes >= min_u64(WORTH_TELLING_BYTES, lane_capacity(lane) / 8);
}

static void tell_merger(struct reader *reader, const struct drain_result *result, uint64_t requested_ns)
{
	const bool answers = reader->answered_ns < requested_ns && requested_ns <= reader->watermark_ns;

	if (answers)
		reader->answered_ns = requested_ns;
	if (answers || result->needs_room || (result->moved && is_worth_telling(reader, result)) ||
	    reader->watermark_ns == TIME_NEVER) {
		reader->told_bytes = lane_filled(reader->drain.lane);
		doorbell_ring(reader->config.merger_bell);
	}
}

/* Makes one pass. Returns how long the thread may sleep before it must make another. */
static uint64_t make_pass(struct reader *reader)
{
	/* Acquire, paired with reader_request() and reader_request_end(): read before the clock is. */
	const uint64_t requested_ns = atomic_load_explicit(&reader->requested_ns, memory_order_acquire);
	const uint64_t stop_ns = atomic_load_explicit(&reader->stop_ns, memory_order_acquire);
	const uint64_t now_ns = record_clock_now(reader->config.clock);
	const bool on_own_cpu = thread_current_cpu() == (int32_t)reader->config.source.cpu;
	const uint64_t tail = ring_tail(&reader->drain.ring);
	struct drain_order order = {
		.complete_ns = sub_or_zero(now_ns, on_own_cpu ? CLOCK_MARGIN_NS : READER_SLACK_NS),
		.hold_back = !on_own_cpu,
		.may_shed = stop_ns == TIME_NEVER && !reader->config.never_shed,
	};

	if (order.complete_ns >= stop_ns)
		order = (struct drain_order){ .complete_ns = DRAINED_NS };

	const struct drain_result result = drain_pass(&reader->drain, order);
	if (result.ends_gap)
		gap_end(reader->config.gaps, record_clock_now(reader->config.clock));
	show_result(reader, &result);
	tell_merger(reader, &result, requested_ns);
	if (stop_ns == TIME_NEVER)
		consider_returning(reader, on_own_cpu, now_ns);
	if (result.needs_room || ring_tail(&reader->drain.ring) - tail > LANE_SEGMENT_BYTES)
		plan_trim(reader, now_ns);
	trim_if_due(reader, now_ns);

	const uint64_t due_ns = reader->watermark_ns < requested_ns ? min_u64(requested_ns, stop_ns) : stop_ns;
	/* A lane that is full of records newer than the watermark gets room only once time has passed. */
	const bool waits_for_room = result.needs_room && result.watermark_ns < order.complete_ns;
	if (due_ns != TIME_NEVER && !waits_for_room)
		return sub_or_zero(due_ns, order.complete_ns);
	/* While it waits for room, each such pass also tells the housekeeper that the ring is still full. */
	return reader->trim_ns == TIME_NEVER ? TIME_NEVER : reader->trim_ns - now_ns;
}

static void serve_snapshot(struct reader *reader)
{
	/* Acquire, paired with reader_request_snapshot(): snapshot_from_ns is set. */
	const uint64_t until_ns = atomic_load_explicit(&reader->snapshot_until_ns, memory_order_acquire);

	if (until_ns == reader->snapshot_done_ns)
		return;
	snapshot_take(&reader->snapshot, &reader->ids, reader->snapshot_from_ns, until_ns);
	plan_trim(reader, record_clock_now(reader->config.clock));
	reader->snapshot_done_ns = until_ns;
	doorbell_ring(reader->config.merger_bell);
}

static void sleep_on_ring(struct reader *reader, uint64_t timeout_ns)
{
	const struct reader_source *source = &reader->config.source;

	if (waker_wait(reader->waker, source->ring.fd, timeout_ns))
		return;
	if (source->reopen)
		source->reopen(source);
	/* If that has not helped, the ring is still read, without a busy loop. */
	waker_wait(reader->waker, -1, min_u64(timeout_ns, HUNG_UP_REST_NS));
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
			sleep_on_ring(reader, timeout_ns);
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
					.ids = &reader->ids,
					.gaps = config->gaps };
	if (lane_create(&reader->drain.lane, config->lane_bytes) < 0 ||
	    ring_index_init(&reader->drain.index, source->ring.size, config->sample_type) < 0)
		return error_no_memory(err);
	reader->drain.index.end = ring_tail(&source->ring);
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
				   .all_ids = { .events = config->events, .wanted = config->tag_events },
				   .trim_ns = TIME_NEVER,
				   .stop_ns = TIME_NEVER };
	if (prepare(reader, err) < 0) {
		reader_destroy(reader);
		return err->code;
	}
	*out = reader;
	return 0;
}

int reader_add_id(struct reader *reader, uint64_t id, size_t event, uint64_t file_id)
{
	return id_map_add(&reader->all_ids, id, event, file_id);
}

int reader_commit_ids(struct reader *reader)
{
	return id_handover_give(&reader->ids, &reader->all_ids);
}

int reader_start(struct reader *reader, struct error *err)
{
	char name[24];

	if (reader_commit_ids(reader) < 0)
		return error_no_memory(err);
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
	ring_index_free(&reader->drain.index);
	lane_destroy(reader->drain.lane);
	id_map_free(&reader->all_ids);
	id_handover_free(&reader->ids);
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
	return (struct reader_status){
		.passes = atomic_load_explicit(&reader->passes, memory_order_relaxed),
		.full_passes = atomic_load_explicit(&reader->full_passes, memory_order_relaxed),
		.shed_samples = atomic_load_explicit(&reader->shed_samples, memory_order_relaxed),
		.trigger_ns = atomic_load_explicit(&reader->trigger_ns, memory_order_relaxed),
		.needs_room = atomic_load_explicit(&reader->needs_room, memory_order_relaxed),
		.saw_damage = atomic_load_explicit(&reader->saw_damage, memory_order_relaxed),
	};
}

const struct reader_source *reader_source(const struct reader *reader)
{
	return &reader->config.source;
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
	const uint64_t passes = reader_status(reader).passes;
	struct cpu_set cpus = *reader->config.allowed_cpus;

	/* If the last move did not help, it may be the other CPUs that are taken. */
	reader->is_displaced = !reader->is_displaced || passes != reader->displaced_passes;
	reader->displaced_passes = passes;
	if (reader->is_displaced)
		cpu_set_remove(&cpus, reader->config.source.cpu);
	if (cpu_set_count(&cpus))
		thread_set_cpus(&reader->thread, &cpus);
}
