#include "core/housekeeping/synthesize.h"
#include "core/merge/rotation.h"
#include "io/compress/matcher.h"
#include "sim/run.h"
#include "sim/verdict.h"
#include "sim/world/disk.h"
#include "sim/world/kernel.h"
#include "sim/world/memory.h"
#include "sim/world/scheduler.h"
#include "sort/merge.h"

#include <unistd.h>

#define PROMPT_NS (20 * NS_PER_MS) /* from a request or the stop to the finished file */

/* Returns whether there were samples on both sides. */
static bool check_cut(const struct outcome *outcome, struct span cut, const char *cause)
{
	bool before = false, after = false;

	for (size_t i = 0; i < outcome->file_count; i++) {
		const struct span samples = outcome->files[i].samples;

		if (!samples.from_ns)
			continue;
		REQUIRE(samples.from_ns >= cut.from_ns || samples.until_ns <= cut.until_ns, "cut",
			"file %zu goes on for %" PRIu64 " ns after a %s", i, samples.until_ns - cut.until_ns, cause);
		before |= samples.from_ns < cut.from_ns;
		after |= samples.until_ns > cut.until_ns;
	}
	return before && after;
}

static void check_cuts(const struct outcome *outcome)
{
	const struct scenario *scenario = world.scenario;
	/* A merger that is more than a period behind makes one dump for all the ticks that it missed. */
	const bool may_miss_ticks =
		scenario->flight && (scenario->hog_for_ns || world.delays_ns + 2 * PROMPT_NS > scenario->period_ns);
	const uint64_t period_ns = may_miss_ticks ? 0 : scenario->period_ns;

	for (size_t i = 0; i < outcome->request_count; i++)
		achieve_if(FEAT_requested_rotation, check_cut(outcome, outcome->requests[i], "request"));
	for (struct span tick = outcome->start; period_ns && tick.until_ns + period_ns < outcome->stop_ns;) {
		tick = (struct span){ tick.from_ns + period_ns, tick.until_ns + period_ns };
		achieve_if(FEAT_timed_rotation, check_cut(outcome, tick, "tick"));
	}
	for (const struct made_record *made = ledger.records + 1; made < ledger.records + ledger.count; made++)
		if (made->kind == KIND_TRIGGER && !made->lost && !ledger.any_may_be_late)
			achieve_if(FEAT_trigger_rotation,
				   check_cut(outcome, (struct span){ made->time_ns - TRIGGER_QUIET_NS, made->time_ns },
					     "trigger"));
}

/* Records of one time stay together, and a scan stamps a whole process with one. Late records never start a file. */
static bool sizes_are_promised(void)
{
	return !world.scenario->scanned_processes && !ledger.any_may_be_late;
}

static void check_size(const char *what, uint64_t size, uint64_t limit)
{
	/* The topology is the real machine's. */
	const uint64_t description_bytes =
		8 * KIB + world.scenario->cpus * 256 + (uint64_t)sysconf(_SC_NPROCESSORS_CONF) * 192;
	const uint64_t allowed = limit + limit / 2 + description_bytes + 12 * world.scenario->record_bytes;

	REQUIRE(!limit || !sizes_are_promised() || size <= allowed, "size",
		"%s has %" PRIu64 " bytes for a limit of %" PRIu64, what, size, limit);
}

static void check_sizes(const struct outcome *outcome)
{
	const struct scenario *scenario = world.scenario;
	const bool only_by_size = !scenario->requests && !scenario->period_ns && !scenario->trigger_odds;

	for (size_t i = 0; i < outcome->file_count; i++) {
		check_size("a file", outcome->files[i].report.bytes, scenario->file_bytes);
		check_size("a file's content", outcome->files[i].report.note.raw_bytes, scenario->raw_bytes);
	}
	check_size("the run", outcome->stats.bytes, scenario->max_bytes);
	REQUIRE(!outcome->at_size_limit || disk.failed ||
			outcome->stats.bytes + 4 * KIB * (outcome->file_count + 1) >= scenario->max_bytes,
		"size", "it stopped at %" PRIu64 " bytes", outcome->stats.bytes);
	achieve_if(FEAT_size_limit, outcome->at_size_limit);
	achieve_if(FEAT_size_rotation, only_by_size && outcome->file_count > 1 && !scenario->raw_bytes);
	achieve_if(FEAT_raw_size_rotation, only_by_size && outcome->file_count > 1 && !scenario->file_bytes);
}

static void check_promptness(const struct outcome *outcome)
{
	const struct scenario *scenario = world.scenario;
	const uint64_t allowed_ns = world.delays_ns + PROMPT_NS + scenario->cpus * 200 * NS_PER_US +
				    (scenario->hog_for_ns ? 200 * NS_PER_MS : 0);
	size_t file = 0;

	if (disk.failed || outcome->at_size_limit)
		return;
	REQUIRE(outcome->finished_ns - outcome->stop_ns <= allowed_ns, "delay", "it took %" PRIu64 " us to stop",
		(outcome->finished_ns - outcome->stop_ns) / NS_PER_US);
	for (size_t i = 0; i < outcome->request_count && !scenario->pipe; i++, file++) {
		const struct span request = outcome->requests[i];

		while (file < outcome->file_count && outcome->files[file].finished_ns < request.from_ns)
			file++;
		REQUIRE(file + 1 < outcome->file_count, "cut", "request %zu got no file", i);
		REQUIRE(outcome->files[file].finished_ns <= request.until_ns + allowed_ns, "delay",
			"request %zu took %" PRIu64 " us", i,
			(outcome->files[file].finished_ns - request.until_ns) / NS_PER_US);
	}
}

/* The ceiling leaves out what is sized by the rings, and the lane for /proc. */
static void check_memory(void)
{
	const struct scenario *scenario = world.scenario;
	const struct memory_use use = memory_use();
	const uint64_t rings_bytes = scenario->cpus * scenario->ring_bytes;
	/* A ring's index is half its size. A dump has a copy, an index and a lane of three times the size. */
	const uint64_t dumps_bytes = scenario->flight ? 9 * rings_bytes / 2 + scenario->cpus * LANE_MIN_BYTES : 0;
	const uint64_t scan_bytes = scenario->scanned_processes ? SYNTHESIZE_LANE_BYTES : 0;
	const uint64_t ceiling = scenario->buffer_bytes + rings_bytes / 2 + dumps_bytes + SYNTHESIZE_LANE_BYTES;
	const uint64_t workers = (1 + scenario->usable_cpus) / 2;
	const uint64_t heap_ceiling = (scenario->compressed ? workers * MATCHER_MEMORY_BYTES : 0) + 256 * KIB +
				      (scenario->flight ? 2 : 1) * MERGE_MEMORY_BYTES + scenario->cpus * 8 * KIB +
				      10 * scan_bytes;

	REQUIRE(!scenario->buffer_bytes || use.mapped_bytes <= ceiling, "memory",
		"%" PRIu64 " bytes of buffers, for a ceiling of %" PRIu64, use.mapped_bytes, ceiling);
	REQUIRE(use.peak_heap_bytes <= heap_ceiling, "memory",
		"%" PRIu64 " bytes on the heap, for a ceiling of %" PRIu64, use.peak_heap_bytes, heap_ceiling);
}

void check_limits(const struct outcome *outcome)
{
	if (!world.scenario->pipe)
		check_cuts(outcome);
	check_sizes(outcome);
	check_promptness(outcome);
	check_memory();
}
