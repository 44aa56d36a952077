#include "core/merge/merger.h"

#include "sort/merge.h"

#include <errno.h>
#include <stdlib.h>

#define BACKLOG_WORTH_A_REQUEST_BYTES (4 * MIB)	 /* less than this may wait for the other readers' own passes */
#define BACKLOG_WORTH_A_WAKE_UP_BYTES (64 * KIB) /* for each reader */
#define ROOM_FOR_THE_SLACK_BYTES (6 * MIB)	 /* more than a CPU writes in READER_SLACK_NS */
#define PULL_BYTES (64 * KIB)			 /* for each lane, whose memory is freed only in whole pulls */

struct merger {
	struct merger_config config;
	struct thread thread;
	struct merge *merge;
	struct lane *synthesized;
	size_t pull_entries;

	uint64_t reached_ns; /* the stream is complete below this */
	uint64_t goal_ns;    /* what the readers were last pressed to get to */
	bool ending;	     /* the readers have been told to finish */

	_Atomic bool flush_wanted; /* relaxed on both sides: the bell orders it */
	uint64_t flush_due_ns;
	uint64_t flush_target_ns; /* what a flush that is under way waits for; else TIME_NEVER */
};

static void merge_up_to(struct merger *merger, uint64_t horizon_ns)
{
	const struct merger_config *config = &merger->config;
	const size_t pull_bytes = (config->reader_count + 2) * PULL_BYTES;
	const struct lane_entry **entries;

	merge_begin(merger->merge, horizon_ns);
	for (size_t count; (count = merge_pull(merger->merge, &entries, merger->pull_entries));) {
		merger->pull_entries = min_u64(pull_bytes / lane_entry_size(entries[count / 2]), MERGE_MAX_ENTRIES);
		router_take(config->router, entries, count);
		batcher_note_popped(config->batcher);
	}
	batcher_note_popped(config->batcher);
	router_end_round(config->router, horizon_ns);
	housekeeper_offer_room(config->housekeeper);
	merger->reached_ns = horizon_ns;
}

/* Merges all that is complete. Returns the time of the newest trigger hit that a lane has had. */
static uint64_t run_round(struct merger *merger, uint64_t now_ns)
{
	const struct merger_config *config = &merger->config;
	const struct horizon_view view = horizon_look(config->horizon, now_ns);
	/* After the look: if no start has been ordered yet, sampling had not begun at this horizon either. */
	const struct rotation_orders orders = router_begin_round(config->router);
	uint64_t horizon_ns = view.complete_ns;

	if (orders.stop_ns != TIME_NEVER && !merger->ending) {
		merger->ending = true;
		for (size_t i = 0; i < config->reader_count; i++)
			reader_request_end(config->readers[i], orders.stop_ns);
	}
	if (!orders.released && !merger->ending)
		horizon_ns = min_u64(min_u64(horizon_ns, orders.start_ns), lane_watermark(merger->synthesized));
	merge_up_to(merger, max_u64(horizon_ns, merger->reached_ns));
	return view.trigger_ns;
}

/* The two tend_ functions return when they next need the merger's attention. */

static uint64_t tend_flush(struct merger *merger, uint64_t now_ns)
{
	if (atomic_exchange_explicit(&merger->flush_wanted, false, memory_order_relaxed))
		merger->flush_due_ns = now_ns;
	/* Aimed a little into the past, where idle rings are complete without being asked. */
	if (merger->flush_target_ns == TIME_NEVER && now_ns >= merger->flush_due_ns) {
		merger->flush_target_ns = sub_or_zero(now_ns, READER_SLACK_NS);
		merger->flush_due_ns = now_ns + merger->config.flush_period_ns;
	}
	if (merger->reached_ns >= merger->flush_target_ns) {
		router_flush(merger->config.router, true);
		merger->flush_target_ns = TIME_NEVER;
	}
	return merger->flush_target_ns == TIME_NEVER ? merger->flush_due_ns : now_ns + HORIZON_ANSWER_NS;
}

/* The goal moves only once it is reached, or the quick readers would be asked without pause while a slow one lags. */
static uint64_t press_readers(struct merger *merger, bool urgent, uint64_t now_ns)
{
	if (merger->reached_ns >= merger->goal_ns)
		merger->goal_ns = now_ns;
	return horizon_pursue(merger->config.horizon, merger->goal_ns, urgent, now_ns);
}

/* Whether a backlog is worth waking the idle readers for. With many of them, waiting out READER_SLACK_NS costs less. */
static bool is_crowded(const struct merger *merger, struct lane_load load)
{
	const struct merger_config *config = &merger->config;
	const bool can_wait =
		load.capacity_bytes + reader_source(config->readers[0])->ring.size >= ROOM_FOR_THE_SLACK_BYTES;
	const uint64_t worth_bytes = can_wait ? (config->reader_count - 1) * BACKLOG_WORTH_A_WAKE_UP_BYTES : 0;

	return load.backlog_bytes > max_u64(load.capacity_bytes / 2, worth_bytes) ||
	       lane_backlog(merger->synthesized) > lane_capacity(merger->synthesized) / 2;
}

static uint64_t tend_readers(struct merger *merger, uint64_t trigger_ns, uint64_t now_ns)
{
	const struct merger_config *config = &merger->config;
	const uint64_t cut_ns = router_next_cut_ns(config->router);
	bool wants_submit;
	const struct lane_load load = batcher_tend(config->batcher, now_ns, &wants_submit);

	if (wants_submit) {
		router_flush(config->router, false);
		return now_ns;
	}
	if (merger->ending)
		return horizon_pursue(config->horizon, TIME_NEVER, true, now_ns);
	if (cut_ns <= now_ns || (trigger_ns && trigger_ns >= merger->reached_ns) || is_crowded(merger, load))
		return press_readers(merger, true, now_ns);
	if (load.backlog_bytes > min_u64(BACKLOG_WORTH_A_REQUEST_BYTES, load.capacity_bytes / 2))
		return min_u64(cut_ns, press_readers(merger, false, now_ns));
	if (merger->flush_target_ns != TIME_NEVER)
		return min_u64(cut_ns, horizon_pursue(config->horizon, merger->flush_target_ns, false, now_ns));
	return cut_ns;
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

		const uint64_t flush_ns = tend_flush(merger, now_ns);
		/* Read afresh, as the round may have been long, and a reader's time to answer runs from its request. */
		const uint64_t later_ns = record_clock_now(config->clock);
		const uint64_t again_ns = min_u64(flush_ns, tend_readers(merger, trigger_ns, later_ns));
		if (again_ns > later_ns)
			doorbell_wait(config->bell, ticket, again_ns - later_ns);
	}
	router_finish(config->router, config->last_records);
	batcher_finish(config->batcher);
	config->on_done(config->context);
}

static int create_merge(struct merger *merger)
{
	const struct merger_config *config = &merger->config;
	struct lane **lanes = calloc(config->reader_count + 1, sizeof(struct lane *));

	if (!lanes)
		return -ENOMEM;
	/* First, so that a kernel record of the same time counts as the newer. */
	lanes[0] = merger->synthesized = housekeeper_lane(config->housekeeper);
	for (size_t i = 0; i < config->reader_count; i++)
		lanes[i + 1] = reader_lane(config->readers[i]);

	const int rc = merge_create(&merger->merge, lanes, config->reader_count + 1);
	free(lanes);
	return rc;
}

int merger_start(struct merger **out, const struct merger_config *config, struct error *err)
{
	struct merger *merger = malloc(sizeof(*merger));

	if (!merger)
		return error_no_memory(err);
	*merger = (struct merger){ .config = *config,
				   .pull_entries = 1,
				   .flush_target_ns = TIME_NEVER,
				   .flush_due_ns = record_clock_now(config->clock) + config->flush_period_ns };

	const int rc = create_merge(merger) < 0 ? error_no_memory(err)
						: thread_start(&merger->thread, "fastrec-merge", config->priority,
							       run_merger, merger, err);
	if (rc < 0) {
		merger_destroy(merger);
		return rc;
	}
	*out = merger;
	return 0;
}

void merger_flush_soon(struct merger *merger)
{
	atomic_store_explicit(&merger->flush_wanted, true, memory_order_relaxed);
	doorbell_ring(merger->config.bell);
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
	merge_destroy(merger->merge);
	free(merger);
}
