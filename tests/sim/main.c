/*
 * sim FIRST_SEED RUNS [CHECK] - runs the real pipeline in a simulated world, once for each seed.
 *
 * With CHECK, the program holds a planted bug, and succeeds as soon as a seed fails that check.
 */
#include "sim/run.h"
#include "sim/verdict.h"
#include "sim/world/scheduler.h"

#include <ftw.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#define CPU_SECONDS_PER_RUN 30
#define REPLAYED_RUNS 8
#define RUNS_FOR_EVERY_FEAT 200
#define MAX_FAILURES 20

struct verdict *verdict;

void fail(const char *check, const char *format, ...)
{
	const int used = snprintf(verdict->text, sizeof(verdict->text), "at %" PRIu64 " us, ",
				  (world.now_ns - SIM_EPOCH_NS) / NS_PER_US);
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(verdict->text + used, sizeof(verdict->text) - (size_t)used, format, arguments);
	va_end(arguments);
	snprintf(verdict->check, sizeof(verdict->check), "%s", check);
	_exit(1);
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk)
{
	(void)status;
	(void)type;
	(void)walk;
	return remove(path);
}

/* Returns whether the run passed. */
static bool run_seed(uint64_t seed)
{
	const struct scenario scenario = scenario_of(seed);
	char folder[64];
	int status = -1;

	*verdict = (struct verdict){ 0 };
	snprintf(folder, sizeof(folder), "%s/fastrec-sim-XXXXXX", access("/dev/shm", W_OK) == 0 ? "/dev/shm" : "/tmp");
	fflush(stdout);

	const pid_t child = mkdtemp(folder) ? fork() : -1;
	if (child == 0) {
		setrlimit(RLIMIT_CPU, &(struct rlimit){ CPU_SECONDS_PER_RUN, CPU_SECONDS_PER_RUN });
		REQUIRE(chdir(folder) == 0, "setup", "cannot enter %s", folder);
		run_scenario(&scenario);
		_exit(0);
	}
	if (child > 0)
		waitpid(child, &status, 0);
	nftw(folder, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
	if (status && !*verdict->check) {
		snprintf(verdict->check, sizeof(verdict->check), "crash");
		snprintf(verdict->text, sizeof(verdict->text), "wait status %#x", (unsigned)status);
	}
	return status == 0;
}

static int hunt(uint64_t first, uint64_t runs, const char *check)
{
	for (uint64_t seed = first; seed < first + runs; seed++) {
		if (!run_seed(seed) && strcmp(verdict->check, check) == 0) {
			printf("caught by seed %" PRIu64 ": %s: %s\n", seed, check, verdict->text);
			return 0;
		}
	}
	printf("no seed of %" PRIu64 " failed the check '%s'\n", runs, check);
	return 1;
}

static bool replays(uint64_t seed)
{
	const uint64_t first_digest = verdict->digest;

	if (run_seed(seed) && verdict->digest == first_digest)
		return true;
	snprintf(verdict->check, sizeof(verdict->check), "replay");
	snprintf(verdict->text, sizeof(verdict->text), "a second run went differently");
	return false;
}

/* Returns how many feats no run achieved. */
static uint32_t print_feats(const uint64_t counts[FEAT_COUNT])
{
#define FEAT_NAME(name) #name,
	static const char *const names[] = { FEATS(FEAT_NAME) };
	uint32_t missing = 0;

	printf("runs with:");
	for (size_t feat = 0; feat < FEAT_COUNT; feat++) {
		printf(" %s=%" PRIu64, names[feat], counts[feat]);
		missing += !counts[feat];
	}
	printf("\n");
	return missing;
}

static int survey(uint64_t first, uint64_t runs)
{
	uint64_t counts[FEAT_COUNT] = { 0 }, failures = 0, records = 0, seed = first;

	for (; seed < first + runs && failures < MAX_FAILURES; seed++) {
		const bool passed = run_seed(seed) && (seed - first >= REPLAYED_RUNS || replays(seed));
		const struct scenario scenario = scenario_of(seed);

		if (!passed)
			printf("FAILED %s: %s\n  replay it with: make sim SEED=%" PRIu64 "\n ", verdict->check,
			       verdict->text, seed);
		if (!passed || runs == 1)
			scenario_print(&scenario);
		failures += !passed;
		records += verdict->records;
		for (size_t feat = 0; feat < FEAT_COUNT; feat++)
			counts[feat] += verdict->feats >> feat & 1;
	}
	printf("seeds %" PRIu64 " to %" PRIu64 ": %" PRIu64 " records, %" PRIu64 " failures\n", first, seed - 1,
	       records, failures);
	if (print_feats(counts) && runs >= RUNS_FOR_EVERY_FEAT) {
		printf("FAILED: something that the simulation is meant to cover never happened\n");
		return 1;
	}
	return failures > 0;
}

int main(int argc, char **argv)
{
	if (argc != 3 && argc != 4) {
		fprintf(stderr, "usage: %s FIRST_SEED RUNS [CHECK]\n", argv[0]);
		return 2;
	}
	verdict = mmap(NULL, sizeof(*verdict), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	if (verdict == MAP_FAILED)
		return 2;

	const uint64_t first = strtoull(argv[1], NULL, 10), runs = strtoull(argv[2], NULL, 10);
	return argc == 4 ? hunt(first, runs, argv[3]) : survey(first, runs);
}
