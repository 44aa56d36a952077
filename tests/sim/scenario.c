#include "sim/scenario.h"

#include "core/budget.h"
#include "sim/random.h"

#include <inttypes.h>
#include <stdio.h>

#define RUN_BYTES (6 * MIB)

/* Most features are off in most runs, so that each also gets to act without the others hiding its faults. */
static uint64_t sometimes(struct random *random, uint32_t odds, uint64_t low, uint64_t high)
{
	return random_one_in(random, odds) ? random_scale(random, low, high) : 0;
}

static void choose_machine(struct scenario *scenario, struct random *random)
{
	if (random_one_in(random, 24))
		scenario->cpus = SIM_MAX_CPUS;
	else
		scenario->cpus = random_scale(random, 1, random_one_in(random, 8) ? SIM_MAX_CPUS : 7);
	scenario->usable_cpus = random_one_in(random, 6) ? random_scale(random, 1, scenario->cpus) : scenario->cpus;
	scenario->unpinned = random_one_in(random, 6);
	scenario->preempt_odds = random_scale(random, 2, 64) * (1 + scenario->cpus / 16);
	scenario->stall_sites = sometimes(random, 2, 4, 32);
	scenario->duration_ns = random_scale(random, 20 * NS_PER_MS, scenario->cpus > 16 ? NS_PER_S : 12 * NS_PER_S);
	if (scenario->usable_cpus > 1 && random_one_in(random, 5)) {
		scenario->hog_from_ns = random_scale(random, NS_PER_MS, scenario->duration_ns);
		scenario->hog_for_ns =
			random_one_in(random, 2) ? TIME_NEVER : random_scale(random, NS_PER_MS, NS_PER_S);
	}
	scenario->no_loss_counters = random_one_in(random, 4);
	scenario->scanned_processes = sometimes(random, 3, 1, 40);
	scenario->scan_ns = scenario->scanned_processes ? random_scale(random, NS_PER_US, 400 * NS_PER_MS) : 0;
	scenario->stuck_scan_ns = scenario->scanned_processes ? sometimes(random, 3, NS_PER_S, 100 * NS_PER_S) : 0;
}

static void choose_load(struct scenario *scenario, struct random *random)
{
	scenario->ring_bytes = floor_pow2(random_scale(random, 4 * KIB, scenario->cpus > 16 ? 128 * KIB : 2 * MIB));
	scenario->record_bytes = random_one_in(random, 2) ? RECORD_MAX_BYTES : random_scale(random, 64, 8 * KIB);
	scenario->record_bytes = min_u64(scenario->record_bytes, scenario->ring_bytes / 2) / 8 * 8;
	scenario->records = min_u64(RUN_BYTES * 4 / scenario->record_bytes, 20000);
	if (random_one_in(random, 3))
		scenario->records = random_scale(random, 1, scenario->records);
	scenario->burst_records = random_scale(random, 1, 1 + scenario->records / 8);
	scenario->idle_cpu_odds = sometimes(random, 2, 2, 4);
	scenario->noisy = random_one_in(random, 3);
	scenario->tracking_odds = random_scale(random, 2, 200);
	scenario->interrupt_odds = sometimes(random, 2, 2, 100);
	scenario->frozen_write_odds = sometimes(random, 8, 4, 100);
}

static void choose_rotation(struct scenario *scenario, struct random *random)
{
	const uint64_t run_bytes = 64 * KIB + scenario->records * scenario->record_bytes / 4;

	scenario->requests = sometimes(random, 3, 1, 20);
	scenario->period_ns = sometimes(random, 5, scenario->duration_ns / 20, scenario->duration_ns);
	scenario->trigger_odds = sometimes(random, 5, 2 + scenario->records / 20, 2 + scenario->records);
	if (scenario->pipe || scenario->flight)
		return;
	scenario->file_bytes = sometimes(random, 5, run_bytes / 32, run_bytes);
	scenario->raw_bytes = sometimes(random, 5, run_bytes / 32, run_bytes);
}

static void choose_output(struct scenario *scenario, struct random *random)
{
	const uint64_t least_bytes = budget_least_bytes(scenario->cpus, true);

	scenario->pipe = random_one_in(random, 6);
	scenario->flight = sometimes(random, 6, 1, 2);
	scenario->compressed = random_one_in(random, 2);
	scenario->buffer_bytes = random_one_in(random, 4) ? 0 : least_bytes + sometimes(random, 2, KIB, 4 * MIB);
	scenario->max_bytes = sometimes(random, 12, 16 * KIB, 2 * MIB);
	scenario->write_ns = sometimes(random, 3, NS_PER_MS, 2 * NS_PER_S);
	scenario->short_write_odds = sometimes(random, 3, 2, 8);
	scenario->failing_write = sometimes(random, scenario->pipe ? 4 : 10, 1, 60);
	scenario->failure_lasts = scenario->failing_write && random_one_in(random, 2);
}

struct scenario scenario_of(uint64_t seed)
{
	struct scenario scenario = { .seed = seed };
	struct random random = { scramble(seed) };

	choose_machine(&scenario, &random);
	choose_load(&scenario, &random);
	choose_output(&scenario, &random);
	choose_rotation(&scenario, &random);
	return scenario;
}

static void print_field(const char *name, uint64_t value)
{
	if (value)
		printf(" %s=%" PRIu64, name, value);
}

void scenario_print(const struct scenario *scenario)
{
#define PRINT_FIELD(name) print_field(#name, scenario->name);
	SCENARIO_FIELDS(PRINT_FIELD)
	printf("\n");
}
