#include "core/merger/scanner.h"

#include "base/map64.h"

#include <errno.h>
#include <stdlib.h>

#define LANE_BYTES (8 * LANE_SEGMENT_BYTES)
#define PATIENCE_NS (80 * NS_PER_MS) /* with a repair, as a process can block readers of its maps for ever */
#define SHORTEST_REST_NS (100 * NS_PER_MS)
#define SHORTAGE_REST_NS NS_PER_S
#define REST_PER_SCAN_TIME 20
#define MAX_ROUNDS 4
#define RING_BELL_BYTES (256 * KIB)

enum scan_state {
	SCAN_FIRST,
	SCAN_IDLE,
	SCAN_REPAIRING,
};

struct scanner {
	struct scanner_config config;
	struct lane *lane;
	struct doorbell room_bell;
	struct thread thread;
	_Atomic enum scan_state state; /* the merger ends SCAN_IDLE; whoever scans ends the others */
	_Atomic bool cancelled, wanted;

	/* Whoever scans; the merger while the state is SCAN_IDLE. */
	struct buf pids, records;
	bool repairing;
	bool knows_kernel, knows_targets; /* some scan has had all of them */
	int shortage;			  /* for which this scan has left something out; or 0 */
	struct shortage_warning warning;
	size_t unannounced_bytes;
	uint64_t rest_until_ns;

	/* The merger's. */
	uint64_t started_ns;
};

int scanner_create(struct scanner **out, const struct scanner_config *config)
{
	struct scanner *scanner = calloc(1, sizeof(*scanner));

	if (!scanner || lane_create(&scanner->lane, LANE_BYTES) < 0) {
		free(scanner);
		return -ENOMEM;
	}
	scanner->config = *config;
	scanner->warning.notifier = config->notifier;
	*out = scanner;
	return 0;
}

void scanner_cancel(struct scanner *scanner)
{
	/* Relaxed, paired with is_cancelled(): it guards no data, and the bell makes a sleeper see it. */
	atomic_store_explicit(&scanner->cancelled, true, memory_order_relaxed);
	doorbell_ring(&scanner->room_bell);
}

static bool is_cancelled(struct scanner *scanner)
{
	/* Relaxed, paired with scanner_cancel(). */
	return atomic_load_explicit(&scanner->cancelled, memory_order_relaxed);
}

void scanner_destroy(struct scanner *scanner)
{
	if (!scanner)
		return;
	scanner_cancel(scanner);
	thread_join(&scanner->thread);
	lane_destroy(scanner->lane);
	buf_free(&scanner->pids);
	buf_free(&scanner->records);
	free(scanner);
}

struct lane *scanner_lane(const struct scanner *scanner)
{
	return scanner->lane;
}

static int collect(void *context, const struct perf_event_header *record)
{
	struct scanner *scanner = context;

	/* The kernel's own text and modules are never lost, and perf would load their symbols afresh. */
	if (!scanner->knows_kernel || record->type != PERF_RECORD_MMAP)
		buf_append(&scanner->records, record, record->size);
	return scanner->records.failed ? -ENOMEM : 0;
}

static void *await_room(struct scanner *scanner, uint64_t time_ns, uint32_t size)
{
	for (bool announced = false;; announced = true) {
		const uint32_t ticket = doorbell_ticket(&scanner->room_bell);
		void *to = lane_append(scanner->lane, time_ns, size, 0, true);

		if (to || is_cancelled(scanner))
			return to;
		/* Once only: every round of the merger's offers room, and the two would keep each other awake. */
		if (!announced) {
			lane_publish(scanner->lane, time_ns + 1);
			doorbell_ring(scanner->config.merger_bell);
		}
		doorbell_wait(&scanner->room_bell, ticket, TIME_NEVER);
	}
}

static void queue_collected(struct scanner *scanner, uint64_t time_ns)
{
	const uint64_t sample_type = scanner->config.sample_type;

	for (size_t at = 0; at < scanner->records.size;) {
		const struct perf_event_header *record = (const void *)(scanner->records.data + at);
		uint8_t *to = await_room(scanner, time_ns, record->size);
		struct record_trailer trailer;

		if (!to)
			break;
		memcpy(to, record, record->size);
		record_trailer_read(record, sample_type, &trailer);
		trailer.time_ns = time_ns;
		record_trailer_write(to + record->size - record_trailer_size(sample_type), sample_type, &trailer);
		at += record->size;
	}
	scanner->unannounced_bytes += scanner->records.size;
	buf_truncate(&scanner->records, 0);
}

/* A scan goes on without what it had no descriptor for. Returns 0 or -ENOMEM. */
static int tolerate(struct scanner *scanner, int rc)
{
	scanner->shortage = shortage_or(rc, scanner->shortage);
	return rc == -ENOMEM ? rc : 0;
}

/* What is not about one process: the kernel, and in a repair the known processes whose EXIT was lost. */
static int scan_machine(struct scanner *scanner, const struct record_sink *sink)
{
	const struct scan_scope *scope = &scanner->config.scope;
	const bool warns = scope->samples_kernel && !scanner->knows_kernel;
	int rc = scan_kernel(&scope->options, sink, warns ? scanner->config.notifier : NULL);
	const bool is_complete = rc == 0;

	rc = tolerate(scanner, rc);
	if (rc == 0 && scanner->repairing && scope->options.tasks)
		rc = scan_report_gone(&scanner->pids, sink);
	scanner->knows_kernel |= is_complete && rc == 0;
	return rc;
}

/* Scans one process, or the machine if pid is 0. */
static int scan_one(struct scanner *scanner, uint32_t pid)
{
	const struct scanner_config *config = &scanner->config;
	uint64_t time_ns = record_clock_now(config->clock);
	const struct record_sink sink = {
		.take = collect, .context = scanner, .sample_type = config->sample_type, .trailer.time_ns = time_ns
	};

	lane_publish(scanner->lane, time_ns);
	if (scanner->unannounced_bytes > RING_BELL_BYTES) {
		scanner->unannounced_bytes = 0;
		doorbell_ring(config->merger_bell);
	}

	const int rc = tolerate(scanner,
				pid ? scan_process(pid, &config->scope.options, &sink) : scan_machine(scanner, &sink));
	const uint64_t now_ns = record_clock_now(config->clock);
	if (scanner->repairing && now_ns - time_ns > PATIENCE_NS / 2) {
		time_ns = now_ns;
		lane_publish(scanner->lane, time_ns);
	}
	if (rc == 0)
		queue_collected(scanner, time_ns);
	return rc;
}

static int list_processes(struct scanner *scanner, uint32_t round)
{
	const struct scanner_config *config = &scanner->config;

	if (config->scope.whole_system) {
		buf_truncate(&scanner->pids, 0);
		return scan_list_processes(&scanner->pids);
	}
	/* A repair starts from the task table, which lacks a target that could not be read. */
	if (round == 0 && !scanner->knows_targets)
		buf_append(&scanner->pids, config->scope.pids, config->scope.pid_count * sizeof(*config->scope.pids));
	if (scanner->pids.failed)
		return -ENOMEM;
	return round > 0 || scanner->repairing ? scan_add_descendants(&scanner->pids) : 0;
}

/* A child born after the listing, but before its parent was read, has inherited nothing. So list until none is new. */
static int scan_processes(struct scanner *scanner)
{
	const uint32_t rounds = scanner->config.scope.held && !scanner->repairing ? 1 : MAX_ROUNDS;
	struct map64 scanned = { 0 };
	int rc = 0;

	for (uint32_t round = 0; round < rounds && rc == 0; round++) {
		const size_t known = scanned.count;

		rc = tolerate(scanner, list_processes(scanner, round));
		for (size_t at = 0; rc == 0 && at < scanner->pids.size && !is_cancelled(scanner);
		     at += sizeof(uint32_t)) {
			const uint32_t pid = load_u32(scanner->pids.data + at);

			if (!map64_find(&scanned, pid))
				rc = map64_insert(&scanned, pid) ? scan_one(scanner, pid) : -ENOMEM;
		}
		if (scanned.count == known)
			break;
	}
	map64_free(&scanned);
	return rc;
}

static void retry_if_incomplete(struct scanner *scanner, uint64_t end_ns)
{
	if (!scanner->shortage) {
		scanner->knows_targets = true;
		return;
	}
	shortage_warn(&scanner->warning, scanner->shortage, "all of /proc", "some samples may lack their names");
	if (scanner->repairing)
		scanner->rest_until_ns = max_u64(scanner->rest_until_ns, end_ns + SHORTAGE_REST_NS);
	scanner->shortage = 0;
	scanner_want_repair(scanner);
}

static int scan_all(struct scanner *scanner)
{
	const uint64_t start_ns = record_clock_now(scanner->config.clock);
	int rc = scan_one(scanner, 0);

	if (rc == 0 && (scanner->config.scope.options.tasks || scanner->config.scope.options.maps))
		rc = tolerate(scanner, scan_processes(scanner));
	buf_free(&scanner->pids);
	buf_free(&scanner->records);

	const uint64_t end_ns = record_clock_now(scanner->config.clock);
	if (scanner->repairing)
		scanner->rest_until_ns = end_ns + max_u64(SHORTEST_REST_NS, REST_PER_SCAN_TIME * (end_ns - start_ns));
	if (rc == 0 || scanner->repairing)
		retry_if_incomplete(scanner, end_ns);
	lane_publish(scanner->lane, end_ns);
	/* Release, paired with load_state(): the lane has all of this scan, and the fields above are handed back. */
	atomic_store_explicit(&scanner->state, SCAN_IDLE, memory_order_release);
	doorbell_ring(scanner->config.merger_bell);
	return rc;
}

static enum scan_state load_state(struct scanner *scanner)
{
	/* Acquire, paired with scan_all(). */
	return atomic_load_explicit(&scanner->state, memory_order_acquire);
}

int scanner_scan_first(struct scanner *scanner)
{
	return scan_all(scanner);
}

static void run_repair(void *argument)
{
	scan_all(argument);
}

void scanner_want_repair(struct scanner *scanner)
{
	/* Relaxed, paired with scanner_tend(): it guards no data. */
	atomic_store_explicit(&scanner->wanted, true, memory_order_relaxed);
}

static void set_state(struct scanner *scanner, enum scan_state state)
{
	/* Relaxed: no other thread looks until thread_start() has ordered it. */
	atomic_store_explicit(&scanner->state, state, memory_order_relaxed);
}

uint64_t scanner_tend(struct scanner *scanner, const struct task_table *table, uint64_t now_ns)
{
	struct error err;

	/* Relaxed here and below, paired with scanner_want_repair(). */
	if (!atomic_load_explicit(&scanner->wanted, memory_order_relaxed) || is_cancelled(scanner) ||
	    load_state(scanner) != SCAN_IDLE)
		return TIME_NEVER;
	if (now_ns < scanner->rest_until_ns)
		return scanner->rest_until_ns;

	atomic_store_explicit(&scanner->wanted, false, memory_order_relaxed);
	thread_join(&scanner->thread);
	scanner->repairing = true;
	scanner->started_ns = now_ns;
	task_table_list_processes(table, &scanner->pids);
	set_state(scanner, SCAN_REPAIRING);
	if (thread_start(&scanner->thread, "fastrec-scan", (struct thread_priority){ 0 }, run_repair, scanner, &err) ==
	    0)
		return TIME_NEVER;
	scanner_want_repair(scanner);
	set_state(scanner, SCAN_IDLE);
	buf_free(&scanner->pids);
	scanner->rest_until_ns = now_ns + NS_PER_S;
	return scanner->rest_until_ns;
}

uint64_t scanner_complete_ns(struct scanner *scanner, uint64_t now_ns)
{
	const enum scan_state state = load_state(scanner);

	if (state == SCAN_IDLE || is_cancelled(scanner))
		return TIME_NEVER;

	const uint64_t watermark_ns = lane_watermark(scanner->lane);
	if (state == SCAN_FIRST)
		return watermark_ns;
	return max_u64(max_u64(watermark_ns, scanner->started_ns), sub_or_zero(now_ns, PATIENCE_NS));
}

void scanner_offer_room(struct scanner *scanner)
{
	doorbell_ring(&scanner->room_bell);
}
