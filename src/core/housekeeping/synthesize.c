#include "core/housekeeping/synthesize.h"

#include "core/ring/tag.h"

#include <errno.h>
#include <stdlib.h>

#define SHORTEST_REST_NS (100 * NS_PER_MS)
#define SHORTAGE_REST_NS NS_PER_S
#define REST_PER_SCAN_TIME 20

enum scan_phase {
	PHASE_FIRST,
	PHASE_IDLE,
	PHASE_AWAITING_TABLE,
	PHASE_HAS_TABLE,
	PHASE_REPAIRING,
};

struct synthesizer {
	struct scan_job *job; /* NULL if nothing is scanned */
	struct lane *lane;
	uint64_t sample_type;
	struct doorbell *merger_bell;
	struct doorbell first_bell;

	/* Sequentially consistent, each with its own other accesses as the partners. A change of phase hands over
	 * first_rc to the creator, and `known` to the merger and back. */
	_Atomic enum scan_phase phase;
	_Atomic bool wanted;
	int first_rc;
	struct buf known;
	uint64_t released; /* the merger's own */

	struct buf records; /* on their way into the lane */
	size_t moved_bytes;
	struct resource_warning warning;
	struct notifier notifier;
	uint64_t started_ns, rest_until_ns;
};

int synthesizer_start(struct synthesizer **out, const struct scan_job_config *config, struct doorbell *merger_bell,
		      struct error *err)
{
	struct synthesizer *synthesizer = calloc(1, sizeof(*synthesizer));
	int rc = 0;

	if (!synthesizer)
		return error_no_memory(err);
	synthesizer->merger_bell = merger_bell;
	if (lane_create(&synthesizer->lane, SYNTHESIZE_LANE_BYTES) < 0 ||
	    (config && scan_job_create(&synthesizer->job, config) < 0)) {
		rc = error_no_memory(err);
	} else if (config) {
		synthesizer->sample_type = config->sample_type;
		synthesizer->notifier = config->notifier;
		synthesizer->warning.notifier = &synthesizer->notifier;
		rc = scan_job_start(synthesizer->job, NULL, err);
	} else {
		lane_publish(synthesizer->lane, TIME_NEVER);
		atomic_store(&synthesizer->phase, PHASE_IDLE);
	}
	if (rc < 0) {
		synthesizer_destroy(synthesizer);
		return rc;
	}
	*out = synthesizer;
	return 0;
}

void synthesizer_destroy(struct synthesizer *synthesizer)
{
	if (!synthesizer)
		return;
	scan_job_destroy(synthesizer->job);
	lane_destroy(synthesizer->lane);
	buf_free(&synthesizer->known);
	buf_free(&synthesizer->records);
	free(synthesizer);
}

struct lane *synthesizer_lane(const struct synthesizer *synthesizer)
{
	return synthesizer->lane;
}

int synthesizer_await_first(struct synthesizer *synthesizer)
{
	for (;;) {
		const uint32_t ticket = doorbell_ticket(&synthesizer->first_bell);

		if (atomic_load(&synthesizer->phase) != PHASE_FIRST)
			return synthesizer->first_rc;
		doorbell_wait(&synthesizer->first_bell, ticket, TIME_NEVER);
	}
}

void synthesizer_want_repair(struct synthesizer *synthesizer)
{
	atomic_store(&synthesizer->wanted, true);
}

/* Returns whether all of them fitted. The merger is told only of news, or the two would keep each other awake. */
static bool move_records(struct synthesizer *synthesizer, uint64_t complete_ns)
{
	const size_t moved_before = synthesizer->moved_bytes;
	bool fits = true;

	while (fits && synthesizer->moved_bytes < synthesizer->records.size) {
		const struct perf_event_header *record = (void *)(synthesizer->records.data + synthesizer->moved_bytes);
		struct record_trailer trailer;

		record_trailer_read(record, synthesizer->sample_type, &trailer);

		void *to = lane_append(synthesizer->lane, trailer.time_ns, record->size, TAG_SYNTHESIZED, true);
		fits = to;
		if (fits) {
			memcpy(to, record, record->size);
			synthesizer->moved_bytes += record->size;
		} else {
			complete_ns = trailer.time_ns + 1; /* so that a lane full of that time can be merged */
		}
	}

	const bool has_news =
		synthesizer->moved_bytes > moved_before || complete_ns > lane_watermark(synthesizer->lane);
	lane_publish(synthesizer->lane, complete_ns);
	if (has_news)
		doorbell_ring(synthesizer->merger_bell);
	if (fits) {
		buf_free(&synthesizer->records);
		synthesizer->moved_bytes = 0;
	}
	return fits;
}

static void end_scan(struct synthesizer *synthesizer, int shortage, uint64_t now_ns)
{
	const bool is_first = atomic_load(&synthesizer->phase) == PHASE_FIRST;

	if (is_first) {
		synthesizer->first_rc = shortage == -ENOMEM ? shortage : 0;
		lane_publish(synthesizer->lane, TIME_NEVER);
		doorbell_ring(synthesizer->merger_bell);
	} else {
		synthesizer->rest_until_ns =
			now_ns + max_u64(shortage ? SHORTAGE_REST_NS : SHORTEST_REST_NS,
					 REST_PER_SCAN_TIME * sub_or_zero(now_ns, synthesizer->started_ns));
	}
	if (shortage && !synthesizer->first_rc) {
		resource_warn(&synthesizer->warning, shortage, "all of /proc", "some samples may lack their names");
		synthesizer_want_repair(synthesizer);
	}
	atomic_store(&synthesizer->phase, PHASE_IDLE);
	doorbell_ring(&synthesizer->first_bell);
}

static void start_repair(struct synthesizer *synthesizer, uint64_t now_ns)
{
	struct error err;

	atomic_store(&synthesizer->wanted, false);
	atomic_store(&synthesizer->phase, PHASE_REPAIRING);
	synthesizer->started_ns = now_ns;

	const int rc =
		synthesizer->known.failed ? -ENOMEM : scan_job_start(synthesizer->job, &synthesizer->known, &err);
	if (rc < 0)
		end_scan(synthesizer, rc, now_ns);
	buf_free(&synthesizer->known);
}

uint64_t synthesizer_tend(struct synthesizer *synthesizer, uint64_t now_ns)
{
	if (!synthesizer->job)
		return TIME_NEVER;
	if (atomic_load(&synthesizer->phase) == PHASE_HAS_TABLE)
		start_repair(synthesizer, now_ns);

	/* Also between scans, for a thread that was stuck. */
	if (synthesizer->records.size && !move_records(synthesizer, 0))
		return TIME_NEVER;

	const struct scan_progress progress = scan_job_take(synthesizer->job, &synthesizer->records, now_ns);
	if (!move_records(synthesizer, progress.complete_ns) || progress.running)
		return progress.again_ns;

	const enum scan_phase phase = atomic_load(&synthesizer->phase);
	if (phase == PHASE_FIRST || phase == PHASE_REPAIRING)
		end_scan(synthesizer, progress.shortage, now_ns);
	if (atomic_load(&synthesizer->phase) != PHASE_IDLE || !atomic_load(&synthesizer->wanted))
		return TIME_NEVER;
	if (now_ns < synthesizer->rest_until_ns)
		return synthesizer->rest_until_ns;
	atomic_store(&synthesizer->phase, PHASE_AWAITING_TABLE);
	doorbell_ring(synthesizer->merger_bell);
	return TIME_NEVER;
}

bool synthesizer_lend_table(struct synthesizer *synthesizer, const struct task_table *table)
{
	if (atomic_load(&synthesizer->phase) != PHASE_AWAITING_TABLE)
		return false;
	task_table_list_processes(table, &synthesizer->known);
	atomic_store(&synthesizer->phase, PHASE_HAS_TABLE);
	return true;
}

bool synthesizer_release_lane(struct synthesizer *synthesizer)
{
	const uint64_t popped = lane_popped(synthesizer->lane);
	const bool frees = popped != synthesizer->released;

	lane_release(synthesizer->lane);
	synthesizer->released = popped;
	return frees;
}
