/*
 * trial.h - one run of the product's pipeline on made-up rings, with the check of its output.
 */
#ifndef FASTREC_BENCH_STRESS_TRIAL_H
#define FASTREC_BENCH_STRESS_TRIAL_H

#include "core/pipeline.h"
#include "stress/check.h"

struct trial_result {
	uint64_t elapsed_ns; /* from the start of the recording to its finished file */
	uint64_t produce_ns; /* the producers' CPU time, which is not the product's */
	struct pipeline_costs costs;
	uint64_t other_ns; /* the CPU time of the pipeline's other threads: the housekeeper and io_uring's workers */
	uint64_t files, file_bytes;
	struct findings findings;
};

static inline uint64_t trial_pipeline_ns(const struct trial_result *trial)
{
	const struct pipeline_costs *costs = &trial->costs;

	return costs->read_ns + costs->merge_ns + costs->compress_ns + costs->write_ns + trial->other_ns;
}

/* A run whose output is wrong still succeeds: see its findings. command_line goes in the files. */
int trial_run(const struct options *options, const char *const *command_line, const struct notifier *notifier,
	      struct trial_result *out, struct error *err);

#endif
