#include "core/housekeeping/housekeeper.h"

#include "core/housekeeping/loss_log.h"
#include "core/housekeeping/losses.h"
#include "core/ring/tag.h"
#include "task/module_watch.h"

#include <errno.h>
#include <stdlib.h>

#define TICK_NS NS_PER_S
#define SHORTEST_REST_NS (10 * NS_PER_MS) /* between two readings of the loss counters */
#define REST_PER_READING_TIME 10
#define ANSWER_NS (200 * NS_PER_MS) /* a cut waits no longer; the loss is then counted in the next file */
#define MOST_MADE_BYTES (256 * KIB) /* while the merger takes none, the counters are left to add up beyond this */
#define CLOSED UINT64_MAX	    /* in place of a count of signals */

struct housekeeper {
	struct housekeeper_config config;
	struct thread thread;
	struct synthesizer *synthesizer;

	/* The thread's own. */
	struct losses *losses;
	struct module_watch *modules; /* or NULL */
	struct loss_log log;
	struct loss_totals totals;
	uint64_t rest_until_ns, tick_ns;
	struct buf made;   /* notices that are yet to be handed over; each has its tag in front, as 8 bytes */
	uint64_t made_for; /* the count of signals that they answer */
	uint32_t tag;	   /* for the next of them */

	/* Sequentially consistent, each with its own other accesses as the partners. has_notices hands the buffer to
	 * the merger and back, and is stored before `answered`. */
	_Atomic bool begun, has_notices;
	_Atomic uint64_t awaited, answered; /* counts of signals */
	_Atomic bool loss_is_mixed, lacked_cpu;
	_Atomic uint64_t skipped_ticks;
	struct buf notices;

	/* The merger's own. */
	size_t taken_bytes;
	uint64_t wait_until_ns; /* 0 while it awaits nothing */
};

static int add_notice(void *context, const struct perf_event_header *record)
{
	struct housekeeper *housekeeper = context;
	uint8_t *to = buf_extend(&housekeeper->made, sizeof(uint64_t) + record->size);

	if (!to)
		return -ENOMEM;
	store_u64(to, housekeeper->tag);
	memcpy(to + sizeof(uint64_t), record, record->size);
	return 0;
}

static struct record_sink sink_for(struct housekeeper *housekeeper, uint32_t tag)
{
	housekeeper->tag = tag | TAG_SIDE_BAND;
	return (struct record_sink){ .take = add_notice,
				     .context = housekeeper,
				     .sample_type = housekeeper->config.sample_type };
}

static void take_loss(void *context, const struct loss *loss)
{
	struct housekeeper *housekeeper = context;
	const bool is_tracking = loss->kind == LOSS_OF_TRACKING ||
				 (loss->kind == LOSS_OF_EITHER && housekeeper->config.rings_only_track);
	const struct record_lost_samples record = { .header.type = PERF_RECORD_LOST_SAMPLES, .count = loss->count };
	struct record_sink sink = sink_for(housekeeper, loss->lane | (is_tracking ? TAG_UNRECORDED : 0));

	if (loss->kind != LOSS_OF_SAMPLES)
		synthesizer_want_repair(housekeeper->synthesizer);
	if (loss->kind == LOSS_OF_EITHER && !is_tracking)
		atomic_store(&housekeeper->loss_is_mixed, true);
	*(is_tracking ? &housekeeper->totals.tracking : &housekeeper->totals.in_rings) += loss->count;
	sink.trailer.id = loss->id;
	sink.trailer.cpu = reader_source(housekeeper->config.readers[loss->lane])->cpu;
	record_emit(&sink, &record.header, sizeof(record), NULL);
}

static void settle_lane(struct housekeeper *housekeeper, uint32_t lane, bool closing)
{
	const struct housekeeper_config *config = &housekeeper->config;
	const struct reader_status status = reader_status(config->readers[lane]);

	if (!closing) {
		losses_settle(housekeeper->losses, lane, status.full_passes);
		return;
	}
	atomic_fetch_add(&housekeeper->skipped_ticks, losses_close(housekeeper->losses, lane, status.full_passes));
	if (status.saw_damage)
		notify(config->notifier, NOTE_WARNING,
		       "the ring of CPU %u held bytes that were not records, and some records near them are missing; "
		       "this is a fault of the kernel's",
		       reader_source(config->readers[lane])->cpu);
}

static void count_shed(struct housekeeper *housekeeper)
{
	housekeeper->totals.shed = 0;
	for (size_t lane = 0; lane < housekeeper->config.reader_count; lane++)
		housekeeper->totals.shed += reader_status(housekeeper->config.readers[lane]).shed_samples;
}

/* Makes the notices that the signals up to that count are owed. */
static void make_notices(struct housekeeper *housekeeper, uint64_t signals)
{
	const struct housekeeper_config *config = &housekeeper->config;
	const struct record_sink sink = sink_for(housekeeper, 0);
	struct error err;

	if (housekeeper->modules)
		module_watch_poll(housekeeper->modules, &sink);
	for (uint32_t lane = 0; lane < config->reader_count; lane++)
		settle_lane(housekeeper, lane, signals == CLOSED);
	if (signals == CLOSED) {
		count_shed(housekeeper);
		atomic_store(&housekeeper->lacked_cpu, loss_log_close(&housekeeper->log, housekeeper->totals));
	}
	if (housekeeper->made.failed && config->listener->on_failure) {
		error_no_memory(&err);
		config->listener->on_failure(config->listener->context, &err);
	}
	housekeeper->made.failed = false;
	housekeeper->made_for = signals;
}

static void hand_over(struct housekeeper *housekeeper)
{
	const uint64_t answered_before = atomic_load(&housekeeper->answered);
	const bool has_notices = housekeeper->made.size;

	if (atomic_load(&housekeeper->has_notices) || (!has_notices && housekeeper->made_for == answered_before))
		return;
	buf_free(&housekeeper->notices);
	housekeeper->notices = housekeeper->made;
	housekeeper->made = (struct buf){ 0 };
	atomic_store(&housekeeper->has_notices, has_notices);
	atomic_store(&housekeeper->answered, housekeeper->made_for);
	if (has_notices || atomic_load(&housekeeper->awaited) > answered_before)
		doorbell_ring(housekeeper->config.merger_bell);
}

/* Returns when to call again. */
static uint64_t tend_signals(struct housekeeper *housekeeper, bool ticks, uint64_t now_ns)
{
	const uint64_t awaited = atomic_load(&housekeeper->awaited);
	const uint64_t signals = awaited == CLOSED ? CLOSED : housekeeping_signal_count(housekeeper->config.signal);
	const bool is_awaited = awaited > housekeeper->made_for;
	const bool is_due = housekeeper->made_for != CLOSED && (signals != housekeeper->made_for || ticks) &&
			    (is_awaited || housekeeper->made.size < MOST_MADE_BYTES);
	const bool rests = now_ns < housekeeper->rest_until_ns && !is_awaited;

	if (is_due && !rests) {
		make_notices(housekeeper, signals);

		const uint64_t end_ns = record_clock_now(housekeeper->config.clock);
		housekeeper->rest_until_ns =
			end_ns + max_u64(SHORTEST_REST_NS, REST_PER_READING_TIME * (end_ns - now_ns));
	}
	hand_over(housekeeper);
	return is_due && rests ? housekeeper->rest_until_ns : TIME_NEVER;
}

static void run_housekeeper(void *argument)
{
	struct housekeeper *housekeeper = argument;
	struct doorbell *bell = &housekeeper->config.signal->bell;

	for (;;) {
		const uint32_t ticket = doorbell_ticket(bell);
		const bool closing = atomic_load(&housekeeper->awaited) == CLOSED;
		const uint64_t now_ns = record_clock_now(housekeeper->config.clock);
		const bool ticks = now_ns >= housekeeper->tick_ns;
		uint64_t again_ns = housekeeper->tick_ns = ticks ? now_ns + TICK_NS : housekeeper->tick_ns;

		if (atomic_load(&housekeeper->begun)) {
			again_ns = min_u64(again_ns, tend_signals(housekeeper, ticks, now_ns));
			if (atomic_load(&housekeeper->answered) == CLOSED)
				return;
			count_shed(housekeeper);
			loss_log_tend(&housekeeper->log, housekeeper->totals, now_ns);
		} else if (closing) {
			housekeeper->made_for = CLOSED;
			hand_over(housekeeper);
			return;
		}
		again_ns = min_u64(again_ns, synthesizer_tend(housekeeper->synthesizer, now_ns));
		doorbell_wait(bell, ticket, sub_or_zero(again_ns, now_ns));
	}
}

static int prepare(struct housekeeper *housekeeper, struct error *err)
{
	const struct housekeeper_config *config = &housekeeper->config;
	struct scan_job_config job = { .sample_type = config->sample_type,
				       .clock = config->clock,
				       .bell = &config->signal->bell };

	if (losses_create(&housekeeper->losses, config->reader_count, config->loss_counters,
			  (struct loss_receiver){ take_loss, housekeeper }) < 0 ||
	    (config->scan && module_watch_create(&housekeeper->modules, config->notifier) < 0))
		return error_no_memory(err);
	if (config->scan)
		job.scope = *config->scan;
	if (config->notifier)
		job.notifier = *config->notifier;
	if (synthesizer_start(&housekeeper->synthesizer, config->scan ? &job : NULL, config->merger_bell, err) < 0)
		return err->code;
	return thread_start(&housekeeper->thread, "fastrec-house", config->priority, run_housekeeper, housekeeper, err);
}

int housekeeper_start(struct housekeeper **out, const struct housekeeper_config *config, struct error *err)
{
	struct housekeeper *housekeeper = calloc(1, sizeof(*housekeeper));

	if (!housekeeper)
		return error_no_memory(err);
	housekeeper->config = *config;
	housekeeper->log = (struct loss_log){ .writer = config->writer, .notifier = config->notifier };
	if (prepare(housekeeper, err) < 0) {
		housekeeper_destroy(housekeeper);
		return err->code;
	}
	*out = housekeeper;
	return 0;
}

void housekeeper_destroy(struct housekeeper *housekeeper)
{
	if (!housekeeper)
		return;
	housekeeper_close(housekeeper);
	thread_join(&housekeeper->thread);
	synthesizer_destroy(housekeeper->synthesizer);
	module_watch_destroy(housekeeper->modules);
	losses_destroy(housekeeper->losses);
	loss_log_free(&housekeeper->log);
	buf_free(&housekeeper->made);
	buf_free(&housekeeper->notices);
	free(housekeeper);
}

static void wake(struct housekeeper *housekeeper)
{
	doorbell_ring(&housekeeper->config.signal->bell);
}

int housekeeper_await_scan(struct housekeeper *housekeeper)
{
	return synthesizer_await_first(housekeeper->synthesizer);
}

void housekeeper_want_repair(struct housekeeper *housekeeper)
{
	synthesizer_want_repair(housekeeper->synthesizer);
	wake(housekeeper);
}

struct housekeeper_figures housekeeper_figures(struct housekeeper *housekeeper)
{
	return (struct housekeeper_figures){ .loss_is_mixed = atomic_load(&housekeeper->loss_is_mixed),
					     .lacked_cpu = atomic_load(&housekeeper->lacked_cpu),
					     .skipped_ticks = atomic_load(&housekeeper->skipped_ticks) };
}

struct lane *housekeeper_lane(const struct housekeeper *housekeeper)
{
	return synthesizer_lane(housekeeper->synthesizer);
}

void housekeeper_offer_room(struct housekeeper *housekeeper)
{
	if (synthesizer_release_lane(housekeeper->synthesizer))
		wake(housekeeper);
}

void housekeeper_lend_table(struct housekeeper *housekeeper, const struct task_table *table)
{
	if (synthesizer_lend_table(housekeeper->synthesizer, table))
		wake(housekeeper);
}

void housekeeper_note_lost(struct housekeeper *housekeeper, uint32_t lane, uint64_t count, bool before_start)
{
	losses_add(housekeeper->losses, lane, count, before_start);
	if (before_start)
		synthesizer_want_repair(housekeeper->synthesizer);
	housekeeping_signal_raise(housekeeper->config.signal);
}

void housekeeper_begin(struct housekeeper *housekeeper)
{
	atomic_store(&housekeeper->begun, true);
	wake(housekeeper);
}

void housekeeper_close(struct housekeeper *housekeeper)
{
	atomic_store(&housekeeper->awaited, CLOSED);
	wake(housekeeper);
}

/* Returns how much longer the merger is to wait for an answer; 0 if it has one, or has waited enough. */
static uint64_t time_to_wait(struct housekeeper *housekeeper, uint64_t answered)
{
	uint64_t awaited = atomic_load(&housekeeper->awaited);

	if (awaited == CLOSED)
		return answered == CLOSED ? 0 : TIME_NEVER;
	if (!housekeeper->wait_until_ns)
		awaited = housekeeping_signal_count(housekeeper->config.signal);
	if (answered >= awaited)
		return 0;

	const uint64_t now_ns = record_clock_now(housekeeper->config.clock);
	if (!housekeeper->wait_until_ns) {
		housekeeper->wait_until_ns = now_ns + ANSWER_NS;
		atomic_store(&housekeeper->awaited, awaited);
		wake(housekeeper);
		return 1; /* to look again, as the answer may have come before `awaited` was stored */
	}
	return sub_or_zero(housekeeper->wait_until_ns, now_ns);
}

struct perf_event_header *housekeeper_next_notice(struct housekeeper *housekeeper, bool wait, uint32_t *tag)
{
	for (;;) {
		const uint32_t ticket = doorbell_ticket(housekeeper->config.merger_bell);
		const uint64_t answered = atomic_load(&housekeeper->answered);
		const bool has_notices = atomic_load(&housekeeper->has_notices);

		if (has_notices && housekeeper->taken_bytes < housekeeper->notices.size) {
			uint8_t *notice = housekeeper->notices.data + housekeeper->taken_bytes;
			struct perf_event_header *record = (void *)(notice + sizeof(uint64_t));

			*tag = (uint32_t)load_u64(notice);
			housekeeper->taken_bytes += sizeof(uint64_t) + record->size;
			return record;
		}
		if (has_notices) {
			housekeeper->taken_bytes = 0;
			atomic_store(&housekeeper->has_notices, false);
			wake(housekeeper);
		}

		const uint64_t wait_ns = wait ? time_to_wait(housekeeper, answered) : 0;
		if (!wait_ns) {
			housekeeper->wait_until_ns = 0;
			return NULL;
		}
		doorbell_wait(housekeeper->config.merger_bell, ticket, wait_ns);
	}
}
