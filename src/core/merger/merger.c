#include "core/merger/merger.h"

#include "core/merger/horizon.h"
#include "sort/merge.h"

#include <errno.h>
#include <stdlib.h>

#define BACKLOG_WORTH_A_REQUEST_BYTES (2 * MIB)	 /* less than this may wait for the other readers' own passes */
#define BACKLOG_WORTH_A_WAKE_UP_BYTES (64 * KIB) /* for each reader */
#define ROOM_FOR_THE_SLACK_BYTES (6 * MIB)	 /* more than a CPU writes in READER_SLACK_NS */
#define LOSS_REST_NS (10 * NS_PER_MS)		 /* between two readings of the loss counters */
#define TRICKLE_BYTES_PER_S (64 * KIB)		 /* a flush does not wake the reader of a ring that gets less */
#define STRAIN_TO_HURRY 4
#define STRAIN_TO_DESPAIR 12

struct merger {
	struct merger_config config;
	struct thread thread;
	struct horizon *horizon;
	struct merge *merge;
	struct losses *losses;

	uint64_t reached_ns; /* the stream is complete below this */
	uint64_t newest_ns;  /* of the records passed on, or the last cut */
	uint64_t cut_ns;     /* the next cut */
	uint64_t goal_ns;    /* what the readers were last pressed to get to */
	bool direct;	     /* records go straight to the emitter */
	bool ending;	     /* the readers have been told to finish */
	bool told_of_early_end;

	uint64_t flush_due_ns;
	uint64_t flush_target_ns; /* what a flush that is under way waits for; else TIME_NEVER */
	uint64_t settle_due_ns;
	uint64_t full_passes; /* the readers' sum, when it was last passed on to the losses */

	uint64_t chunks;      /* the emitter's count when the strain was last judged */
	size_t backlog_bytes; /* the fullest lane's, then */
	uint32_t strain;      /* for how many chunks a full lane has failed to shrink */

	/* Relaxed, with merger_figures() as the partner: each is a figure that stands alone. */
	_Atomic uint64_t expired_samples, skipped_ticks;
	_Atomic bool loss_is_mixed;
};

static void deliver(struct merger *merger, const struct perf_event_header *record, uint64_t time_ns, uint32_t tag)
{
	const struct merger_config *config = &merger->config;

	if (!config->schedule->started)
		emitter_learn(config->emitter, record, time_ns, tag);
	else if (config->flight)
		flight_put(config->flight, record, time_ns, tag);
	else
		emitter_put(config->emitter, record, time_ns, tag);
}

struct insertion {
	struct merger *merger;
	uint32_t tag;
};

static int insert(void *context, const struct perf_event_header *record)
{
	const struct insertion *insertion = context;

	deliver(insertion->merger, record, insertion->merger->newest_ns, insertion->tag);
	return 0;
}

/* Puts made-up records into the stream at the point that it has got to. */
static struct record_sink sink_for(struct insertion *insertion)
{
	return (struct record_sink){ .take = insert,
				     .context = insertion,
				     .sample_type = insertion->merger->config.sample_type,
				     .trailer.time_ns = insertion->merger->newest_ns };
}

static void take_loss(void *context, const struct loss *loss)
{
	struct merger *merger = context;
	/* Then the forward rings hold no samples, and a record that told of a loss might be in no dump. */
	const bool only_tracks = merger->config.flight && !flight_keeps_all(merger->config.flight);

	if (loss->kind != LOSS_OF_SAMPLES && merger->config.scanner)
		scanner_want_repair(merger->config.scanner);
	if (loss->kind == LOSS_OF_TRACKING || (loss->kind == LOSS_OF_EITHER && only_tracks)) {
		emitter_count_lost_tracking(merger->config.emitter, loss->lane, loss->count);
		return;
	}
	if (loss->kind == LOSS_OF_EITHER)
		atomic_store_explicit(&merger->loss_is_mixed, true, memory_order_relaxed); /* see the field */

	const struct record_lost_samples record = { .header.type = PERF_RECORD_LOST_SAMPLES, .count = loss->count };
	struct insertion insertion = { merger, loss->lane };
	struct record_sink sink = sink_for(&insertion);
	sink.trailer.id = loss->id;
	sink.trailer.cpu = merger->config.sources[loss->lane].cpu;
	record_emit(&sink, &record.header, sizeof(record), NULL);
}

static void dump(struct merger *merger, uint64_t until_ns)
{
	if (!merger->config.flight)
		return;

	const uint64_t expired = flight_dump(merger->config.flight, until_ns);
	emitter_count_expired(merger->config.emitter, expired);
	atomic_fetch_add_explicit(&merger->expired_samples, expired, memory_order_relaxed); /* see the field */
}

/* Makes every cut that is due before a record, or a horizon, at time_ns. */
static void make_cuts(struct merger *merger, uint64_t time_ns)
{
	const struct merger_config *config = &merger->config;

	while (merger->cut_ns <= time_ns && merger->cut_ns != TIME_NEVER) {
		/* An order can arrive when the stream has already passed its time. */
		const uint64_t cut_ns = max_u64(merger->cut_ns, merger->newest_ns + 1);

		if (cut_ns > time_ns)
			return;
		if (config->schedule->started) {
			losses_settle(merger->losses);
			dump(merger, cut_ns);
			emitter_cut(config->emitter);
		}
		emitter_begin(config->emitter);
		if (config->flight)
			flight_begin_file(config->flight, cut_ns);
		else
			emitter_write_opening(config->emitter, cut_ns);
		merger->newest_ns = cut_ns;
		merger->direct = !config->flight;
		schedule_cut_made(config->schedule, time_ns);
		merger->cut_ns = schedule_next_cut(config->schedule);
	}
}

static void route(struct merger *merger, const struct lane_entry *entry)
{
	const struct perf_event_header *record = lane_entry_data(entry);
	struct schedule *schedule = merger->config.schedule;

	make_cuts(merger, entry->time_ns);
	merger->newest_ns = max_u64(merger->newest_ns, entry->time_ns);
	if (entry->tag & TAG_TRIGGER) {
		schedule_note_trigger(schedule, entry->time_ns);
		merger->cut_ns = schedule_next_cut(schedule);
	}
	if (entry->tag & TAG_UNRECORDED)
		return;
	if (record->type == PERF_RECORD_LOST) {
		losses_add(merger->losses, tag_lane(entry->tag), ((const struct record_lost *)record)->count,
			   !schedule->started);
		if (!schedule->started && merger->config.scanner)
			scanner_want_repair(merger->config.scanner);
	}
	deliver(merger, record, entry->time_ns, entry->tag);
}

static void route_batch(struct merger *merger, const struct lane_entry *const *batch, size_t count)
{
	struct emitter *emitter = merger->config.emitter;

	for (size_t done = 0; done < count;) {
		if (merger->direct)
			done += emitter_put_samples(emitter, batch + done, count - done, merger->cut_ns);
		merger->newest_ns = max_u64(merger->newest_ns, emitter->newest_ns);
		if (done < count)
			route(merger, batch[done++]);
	}
}

static bool has_room_for_the_slack(const struct merger *merger, struct backlog backlog)
{
	return backlog.capacity + merger->config.sources[0].ring.size >= ROOM_FOR_THE_SLACK_BYTES;
}

/* A backlog that only waits out the idle CPUs' slack is no sign of haste. */
static bool is_at_ease(const struct merger *merger, struct backlog backlog)
{
	return backlog.bytes < backlog.capacity / 4 ||
	       (has_room_for_the_slack(merger, backlog) &&
		record_clock_now(merger->config.clock) < merger->newest_ns + READER_SLACK_NS * 3 / 2);
}

/* Compression gives way only if a lane stays full. A burst that is being worked off is no reason for a larger file. */
static void judge_strain(struct merger *merger)
{
	struct emitter *emitter = merger->config.emitter;
	const struct backlog backlog = horizon_relieve(merger->horizon);

	if (backlog.bytes <= backlog.capacity / 2 || merger->ending || merger->config.never_hurry)
		merger->strain = 0;
	else if (backlog.bytes + LANE_SEGMENT_BYTES >= merger->backlog_bytes)
		merger->strain = (uint32_t)min_u64(merger->strain + 1, STRAIN_TO_DESPAIR);
	else if (merger->strain)
		merger->strain--;
	merger->backlog_bytes = backlog.bytes;
	merger->chunks = emitter->chunks;
	if (merger->strain >= STRAIN_TO_DESPAIR)
		emitter->effort = EFFORT_DESPERATE;
	else if (merger->strain >= STRAIN_TO_HURRY)
		emitter->effort = EFFORT_HURRIED;
	else
		emitter->effort = is_at_ease(merger, backlog) ? EFFORT_AT_EASE : EFFORT_FULL;
}

bool merger_is_pressed(const struct merger *merger)
{
	return !merger->ending && !merger->config.never_hurry && horizon_has_half_full_lane(merger->horizon);
}

static void merge_up_to(struct merger *merger, uint64_t horizon_ns)
{
	const struct merger_config *config = &merger->config;
	const struct lane_entry *batch[MERGE_BATCH_ENTRIES];

	/* After the horizon is fixed: a module that any of this round's samples are in has been loaded by now. */
	if (config->modules && config->schedule->started) {
		struct insertion insertion = { merger, 0 };
		const struct record_sink sink = sink_for(&insertion);

		module_watch_poll(config->modules, &sink);
	}
	merge_begin(merger->merge, horizon_ns);
	for (size_t count; (count = merge_pull(merger->merge, batch, MERGE_BATCH_ENTRIES));) {
		route_batch(merger, batch, count);
		if (config->emitter->chunks != merger->chunks)
			judge_strain(merger);
	}
	make_cuts(merger, horizon_ns);
	merger->reached_ns = horizon_ns;
	if (config->scanner)
		scanner_offer_room(config->scanner);
}

static void begin_ending(struct merger *merger)
{
	const struct merger_config *config = &merger->config;

	merger->ending = true;
	if (config->scanner)
		scanner_cancel(config->scanner);
	for (size_t i = 0; i < config->reader_count; i++)
		reader_request_end(config->readers[i], config->schedule->seen.stop_ns);
}

static void note_full_rings(struct merger *merger)
{
	for (uint32_t lane = 0; lane < merger->config.reader_count; lane++)
		losses_note_full(merger->losses, lane, reader_status(merger->config.readers[lane]).full_passes);
}

/* Merges all that is complete. Returns the time of the newest trigger hit that a lane has had. */
static uint64_t run_round(struct merger *merger, uint64_t now_ns)
{
	const struct merger_config *config = &merger->config;
	const struct schedule_orders *orders = &config->schedule->seen;
	const struct horizon_view view = horizon_look(merger->horizon, now_ns);
	uint64_t horizon_ns = view.complete_ns;

	if (view.full_passes != merger->full_passes)
		note_full_rings(merger);
	merger->full_passes = view.full_passes;

	/* After the look: if no start has been ordered yet, sampling had not begun at this horizon either. */
	schedule_refresh(config->schedule);
	merger->cut_ns = schedule_next_cut(config->schedule);
	if (orders->stop_ns != TIME_NEVER && !merger->ending)
		begin_ending(merger);
	if (!orders->released && !merger->ending)
		horizon_ns = min_u64(horizon_ns, orders->start_ns);
	if (config->scanner)
		horizon_ns = min_u64(horizon_ns, scanner_complete_ns(config->scanner, now_ns));
	merge_up_to(merger, max_u64(horizon_ns, merger->reached_ns));

	if (config->emitter->state > EMITTER_FINISHED && !merger->told_of_early_end) {
		merger->told_of_early_end = true;
		config->on_early_end(config->context, config->emitter->state);
	}
	return view.trigger_ns;
}

/* These return when they next need the merger's attention. */

static uint64_t tend_losses(struct merger *merger, uint64_t now_ns)
{
	const struct merger_config *config = &merger->config;

	if (!config->schedule->started)
		return TIME_NEVER;
	if (losses_are_pending(merger->losses) && now_ns >= merger->settle_due_ns) {
		losses_settle(merger->losses);
		merger->settle_due_ns = record_clock_now(config->clock) + LOSS_REST_NS;
	}

	const uint64_t settle_ns = losses_are_pending(merger->losses) ? merger->settle_due_ns : TIME_NEVER;
	return min_u64(settle_ns,
		       config->scanner ? scanner_tend(config->scanner, config->emitter->table, now_ns) : TIME_NEVER);
}

static uint64_t tend_flush(struct merger *merger, uint64_t now_ns)
{
	const uint64_t period_ns = merger->config.flush_period_ns;

	/* Aimed a little into the past, where idle rings are complete without being asked. */
	if (merger->flush_target_ns == TIME_NEVER && now_ns >= merger->flush_due_ns) {
		merger->flush_target_ns = sub_or_zero(now_ns, READER_SLACK_NS);
		merger->flush_due_ns = now_ns + period_ns;
		if (!merger->ending && horizon_collect(merger->horizon, merger->flush_target_ns,
						       TRICKLE_BYTES_PER_S * period_ns / NS_PER_S))
			return now_ns;
	}
	if (merger->reached_ns >= merger->flush_target_ns) {
		emitter_flush(merger->config.emitter);
		merger->flush_target_ns = TIME_NEVER;
	}
	return merger->flush_target_ns == TIME_NEVER ? merger->flush_due_ns : now_ns + HORIZON_PATIENCE_NS;
}

/* The goal moves only once it is reached, or the quick readers would be asked without pause while a slow one lags. */
static uint64_t press_readers(struct merger *merger, bool urgent, uint64_t now_ns)
{
	if (merger->reached_ns >= merger->goal_ns)
		merger->goal_ns = now_ns;
	return horizon_pursue(merger->horizon, merger->goal_ns, urgent, now_ns);
}

/* Whether a backlog is worth waking the idle readers for. With many of them, waiting out the slack costs less. */
static bool is_crowded(const struct merger *merger, struct backlog backlog)
{
	const struct merger_config *config = &merger->config;
	const bool can_wait = has_room_for_the_slack(merger, backlog);

	return backlog.bytes >
	       max_u64(backlog.capacity / 2, can_wait ? (config->reader_count - 1) * BACKLOG_WORTH_A_WAKE_UP_BYTES : 0);
}

static uint64_t tend_readers(struct merger *merger, uint64_t trigger_ns, uint64_t now_ns)
{
	const struct backlog backlog = horizon_relieve(merger->horizon);
	struct scanner *scanner = merger->config.scanner;
	const bool scanning = scanner && scanner_complete_ns(scanner, now_ns) != TIME_NEVER;
	const uint64_t cut_ns = max_u64(merger->cut_ns, merger->newest_ns + 1);
	uint64_t again_ns = scanning ? now_ns + HORIZON_PATIENCE_NS : TIME_NEVER;

	if (merger->ending)
		return horizon_pursue(merger->horizon, TIME_NEVER, true, now_ns);
	if (cut_ns <= now_ns || (trigger_ns && trigger_ns >= merger->reached_ns) || is_crowded(merger, backlog) ||
	    (scanning && lane_backlog(scanner_lane(scanner)) > lane_capacity(scanner_lane(scanner)) / 2))
		return min_u64(again_ns, press_readers(merger, true, now_ns));

	again_ns = min_u64(again_ns, cut_ns);
	if (backlog.bytes > min_u64(BACKLOG_WORTH_A_REQUEST_BYTES, backlog.capacity / 2))
		return min_u64(again_ns, press_readers(merger, false, now_ns));
	if (merger->flush_target_ns != TIME_NEVER)
		return min_u64(again_ns, horizon_pursue(merger->horizon, merger->flush_target_ns, false, now_ns));
	return again_ns;
}

static void finish(struct merger *merger)
{
	const struct merger_config *config = &merger->config;

	note_full_rings(merger);
	for (uint32_t lane = 0; lane < config->reader_count && config->schedule->started; lane++) {
		/* Relaxed: see the field. */
		atomic_fetch_add_explicit(&merger->skipped_ticks, losses_close(merger->losses, lane),
					  memory_order_relaxed);
		if (reader_saw_damage(config->readers[lane]))
			notify(config->notifier, NOTE_WARNING,
			       "the ring of CPU %u held bytes that were not records, and some records near them are "
			       "missing; "
			       "this is a fault of the kernel's",
			       config->sources[lane].cpu);
	}
	if (config->schedule->started)
		dump(merger, TIME_NEVER);
	emitter_finish(config->emitter);
	if (config->emitter->state > EMITTER_FINISHED && !merger->told_of_early_end)
		config->on_early_end(config->context, config->emitter->state);
	config->on_done(config->context);
}

static void run_merger(void *argument)
{
	struct merger *merger = argument;
	const struct merger_config *config = &merger->config;

	for (;;) {
		const uint32_t ticket = doorbell_ticket(config->bell);
		const uint64_t now_ns = record_clock_now(config->clock);
		const uint64_t trigger_ns = run_round(merger, now_ns);

		if (merger->reached_ns == TIME_NEVER)
			break;

		uint64_t again_ns = tend_losses(merger, now_ns);
		again_ns = min_u64(again_ns, tend_flush(merger, now_ns));

		/* Read afresh, as the round may have been long, and a reader's patience runs from its request. */
		const uint64_t later_ns = record_clock_now(config->clock);
		again_ns = min_u64(again_ns, tend_readers(merger, trigger_ns, later_ns));
		if (again_ns > later_ns)
			doorbell_await_knocks(config->bell, ticket, horizon_awaited(merger->horizon),
					      again_ns - later_ns);
	}
	finish(merger);
}

static int create_merge(struct merger *merger)
{
	const struct merger_config *config = &merger->config;
	struct lane **lanes = calloc(config->reader_count + 1, sizeof(struct lane *));
	size_t count = 0;

	if (!lanes)
		return -ENOMEM;
	/* First, so that a kernel record of the same time counts as the newer. */
	if (config->scanner)
		lanes[count++] = scanner_lane(config->scanner);
	for (size_t i = 0; i < config->reader_count; i++)
		lanes[count++] = reader_lane(config->readers[i]);

	const int rc = merge_create(&merger->merge, lanes, count);
	free(lanes);
	return rc;
}

int merger_start(struct merger **out, const struct merger_config *config, struct error *err)
{
	struct merger *merger = calloc(1, sizeof(*merger));
	int rc;

	if (!merger)
		return error_no_memory(err);
	merger->config = *config;
	merger->flush_target_ns = TIME_NEVER;
	merger->flush_due_ns = record_clock_now(config->clock) + config->flush_period_ns;
	if (create_merge(merger) < 0 || horizon_create(&merger->horizon, config->readers, config->reader_count) < 0 ||
	    losses_create(&merger->losses, config->reader_count, config->loss_counters,
			  (struct loss_receiver){ take_loss, merger }) < 0)
		rc = error_no_memory(err);
	else
		rc = thread_start(&merger->thread, "fastrec-merge", config->priority, run_merger, merger, err);
	if (rc < 0) {
		merger_destroy(merger);
		return rc;
	}
	*out = merger;
	return 0;
}

uint64_t merger_join(struct merger *merger)
{
	thread_join(&merger->thread);
	return merger->thread.cpu_ns;
}

void merger_destroy(struct merger *merger)
{
	if (!merger)
		return;
	merger_join(merger);
	losses_destroy(merger->losses);
	horizon_destroy(merger->horizon);
	merge_destroy(merger->merge);
	free(merger);
}

struct merger_figures merger_figures(struct merger *merger)
{
	/* Relaxed: see the fields. */
	return (struct merger_figures){
		.expired_samples = atomic_load_explicit(&merger->expired_samples, memory_order_relaxed),
		.skipped_ticks = atomic_load_explicit(&merger->skipped_ticks, memory_order_relaxed),
		.loss_is_mixed = atomic_load_explicit(&merger->loss_is_mixed, memory_order_relaxed),
	};
}
