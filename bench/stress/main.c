/*
 * ringstress - drives the product's pipeline with rings in plain memory, checks its output and says what it cost.
 */
#include "stress/race.h"
#include "stress/trial.h"

#include <inttypes.h>
#include <signal.h>
#include <stdio.h>

enum exit_status {
	EXIT_VERIFIED,
	EXIT_FAILED,
	EXIT_USAGE,
};

/* Each figure is printed as a line of text, or as a member of one JSON object. */
struct report {
	bool json;
	double records;
};

static void show(const struct report *report, const char *key, const char *label, int decimals, double value,
		 const char *unit)
{
	if (report->json)
		printf("\"%s\": %.*f, ", key, decimals ? 3 : 0, value);
	else
		printf("%-26s %13.*f%s\n", label, decimals, value, unit);
}

static void show_count(const struct report *report, const char *key, const char *label, uint64_t count)
{
	show(report, key, label, 0, (double)count, "");
}

static void show_cost(const struct report *report, const char *key, const char *label, uint64_t cpu_ns)
{
	show(report, key, label, 1, (double)cpu_ns / report->records, " CPU ns a record");
}

static void show_speed(const struct report *report, const char *key, const char *label, uint64_t duration_ns)
{
	show(report, key, label, 0, report->records * NS_PER_S / (double)max_u64(duration_ns, 1), " records/s");
}

static void show_ratio(const struct report *report, const char *key, const char *label, uint64_t over, uint64_t under)
{
	show(report, key, label, 2, (double)over / (double)max_u64(under, 1), "x");
}

static struct report begin_report(const struct options *options)
{
	const struct report report = { options->json, (double)options->records };

	if (options->json)
		printf("{");
	show_count(&report, "rings", "rings", options->rings);
	show_count(&report, "records", "records", options->records);
	return report;
}

static enum exit_status end_report(const struct report *report, bool verified)
{
	if (report->json)
		printf("\"verified\": %s}\n", verified ? "true" : "false");
	else
		puts(verified ? "verified: each record once, intact and in order" : "NOT VERIFIED");
	if (!verified)
		fputs("ringstress: the output is not what was written\n", stderr);
	return verified ? EXIT_VERIFIED : EXIT_FAILED;
}

static void show_findings(const struct report *report, const struct findings *findings)
{
	if (!report->json && findings_are_clean(findings))
		return;
	show_count(report, "missing", "missing", findings->missing);
	show_count(report, "extra", "extra", findings->extra);
	show_count(report, "altered", "altered or out of place", findings->altered);
	show_count(report, "retimed_rings", "rings with altered times", findings->retimed_rings);
	show_count(report, "out_of_order", "out of order", findings->out_of_order);
}

static void show_trial(const struct report *report, const struct options *options, const struct trial_result *trial)
{
	const struct pipeline_costs *costs = &trial->costs;

	show_count(report, "idle_rings", "idle rings", options->idle_rings);
	show_count(report, "files", "files", trial->files);
	show(report, "record_bytes", "mean record", 1, (double)trial->findings.record_bytes / report->records,
	     " bytes");
	show_ratio(report, "compression", "compression", trial->findings.record_bytes, trial->file_bytes);
	show_speed(report, "records_per_s", "throughput", trial->elapsed_ns);
	show_cost(report, "read_ns", "read", costs->read_ns);
	show_cost(report, "merge_ns", "merge", costs->merge_ns);
	show_cost(report, "compress_ns", "gather and compress", costs->compress_ns);
	show_cost(report, "write_ns", "write", costs->write_ns);
	show_cost(report, "other_ns", "io_uring and housekeeping", trial->other_ns);
	show_cost(report, "pipeline_ns", "whole pipeline", trial_pipeline_ns(trial));
	show_cost(report, "produce_ns", "producers, not included", trial->produce_ns);
}

static void show_note(void *context, enum note_level level, const char *text)
{
	(void)context;
	if (level == NOTE_WARNING)
		fprintf(stderr, "ringstress: %s\n", text);
}

/* These return an exit status, or a negative errno. */

static int run_pipeline(const struct options *options, const char *const *command_line, struct error *err)
{
	const struct notifier notifier = { .show = show_note };
	struct options busy_only = *options;
	struct trial_result trial, reference = { 0 };

	busy_only.rings = options_busy_rings(options);
	busy_only.idle_rings = 0;
	if (trial_run(options, command_line, &notifier, &trial, err) < 0 ||
	    (options->comparison == COMPARE_IDLE &&
	     trial_run(&busy_only, command_line, &notifier, &reference, err) < 0))
		return err->code;

	const struct report report = begin_report(options);
	const uint64_t pipeline_ns = trial_pipeline_ns(&trial);
	show_trial(&report, options, &trial);
	if (options->comparison == COMPARE_ZSTD) {
		show_cost(&report, "reference_ns", "zstd level 1 alone", trial.findings.zstd_ns);
		show_ratio(&report, "ratio", "pipeline over zstd", pipeline_ns, trial.findings.zstd_ns);
	} else if (options->comparison == COMPARE_IDLE) {
		show_cost(&report, "reference_ns", "without the idle rings", trial_pipeline_ns(&reference));
		show_ratio(&report, "ratio", "with over without", pipeline_ns, trial_pipeline_ns(&reference));
	}

	const struct findings *worst = findings_are_clean(&trial.findings) ? &reference.findings : &trial.findings;
	show_findings(&report, worst);
	return (int)end_report(&report, findings_are_clean(worst));
}

static int run_race(const struct options *options, struct error *err)
{
	struct race_result race;

	if (race_run(options, &race, err) < 0)
		return err->code;

	const struct report report = begin_report(options);
	show_speed(&report, "records_per_s", "the merge on one core", race.merge_ns);
	show_cost(&report, "merge_ns", "merge", race.merge_ns);
	show_cost(&report, "reference_ns", "one heap", race.heap_ns);
	show_ratio(&report, "ratio", "heap over merge", race.heap_ns, race.merge_ns);
	return (int)end_report(&report, race.verified);
}

int main(int argc, char **argv)
{
	struct options options;
	struct error err = { 0 };

	if (options_parse(&options, argc, argv, &err) < 0) {
		fprintf(stderr, "ringstress: %s\n", err.text);
		return EXIT_USAGE;
	}
	if (options.help) {
		options_print_help();
		return 0;
	}
	signal(SIGXFSZ, SIG_IGN);

	const int status = options.comparison == COMPARE_HEAP ? run_race(&options, &err)
							      : run_pipeline(&options, (const char *const *)argv, &err);
	if (status < 0)
		fprintf(stderr, "ringstress: %s\n", err.text);
	return status < 0 || fflush(stdout) ? EXIT_FAILED : status;
}
