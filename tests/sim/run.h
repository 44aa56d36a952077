/*
 * run.h - one recording in the simulated world, and the checks of what came of it.
 */
#ifndef FASTREC_SIM_RUN_H
#define FASTREC_SIM_RUN_H

#include "core/common/stats.h"
#include "sim/scenario.h"

#include <stdbool.h>

#define RUN_MAX_FILES 20000
#define RUN_MAX_REQUESTS 64

/* An order is stamped at some moment of the call that gives it. */
struct span {
	uint64_t from_ns, until_ns;
};

struct run_file {
	struct file_report report;
	uint64_t finished_ns;
	struct span samples; /* found by reading it: the oldest and newest that were not late; 0 without any */
};

struct outcome {
	struct span start, requests[RUN_MAX_REQUESTS];
	size_t request_count;
	uint64_t stop_ns, finished_ns;
	struct run_file *files;
	size_t file_count;
	uint32_t failures;
	bool at_size_limit;
	struct run_stats stats;
};

/* Runs the scenario in the current folder, once in a process. Returns only if every check passes. */
void run_scenario(const struct scenario *scenario);

/* Reads the output back, record by record, against the kernel's ledger. */
void check_records(struct outcome *outcome);

/* After that: where files were cut, how large they are, how soon they came, and the memory used. */
void check_limits(const struct outcome *outcome);

#endif
