/* What the user is told as a run goes on: the status line, finished files, the statistics file and the summary. */
#include "fastrec/report/summary.h"
#include "fastrec/run/state.h"

#include <stdio.h>

void run_show_status(struct run *run, uint64_t now_ns)
{
	struct run_stats stats;
	struct buf line = { 0 };

	recorder_stats(run->recorder, &stats);
	if (stats.counted_ns != run->shown.counted_ns)
		run->counted_before = run->shown;
	summary_append_status(&line, &run->counted_before, &stats, run->options->recorder.output.path);
	console_set_status(run->console, buf_text(&line));
	buf_free(&line);
	run->shown = stats;
	run->timers_ns[TIMER_STATUS] = now_ns + STATUS_PERIOD_NS;
}

static const char *state_name(const struct run *run)
{
	if (run->failure.code)
		return "failed";
	return run->phase < PHASE_FINISHED ? "recording" : "finished";
}

/* A recording is worth more than its figures: only the failure to write the final ones fails the run. */
void run_write_stats(struct run *run)
{
	struct run_stats stats = run->totals;
	struct error err;

	if (!run->stats_file.path)
		return;
	if (run->phase < PHASE_FINISHED)
		recorder_stats(run->recorder, &stats);

	const struct stats_snapshot snapshot = {
		.run = &stats,
		.state = state_name(run),
		.error = run->failure.code ? run->failure.text : NULL,
		.output = run->options->recorder.output.path,
		.last_file = *run->last_file ? run->last_file : NULL,
		.deleted_files = run->retention.deleted,
		.hook_failures = run->hooks.failures,
	};
	const bool failed = stats_file_write(&run->stats_file, &snapshot, &err) < 0;

	if (failed && run->phase >= PHASE_FINISHED && !run->failure.code)
		run_fail(run, &err);
	else if (failed && !run->stats_file_failed)
		notify(run->notifier, NOTE_WARNING, "%s", err.text);
	run->stats_file_failed = failed;
}

void run_note_file(struct run *run, const struct file_report *file)
{
	const bool renamed = strcmp(file->path, run->options->recorder.output.path) != 0;
	struct error err;

	if (run->options->streaming)
		return;
	snprintf(run->last_file, sizeof(run->last_file), "%s", file->path);
	hooks_on_file(&run->hooks, file);
	if (retention_add(&run->retention, file, &err) < 0)
		run_fail(run, &err);
	retention_enforce(&run->retention, file->followed);
	if (renamed) {
		run_write_stats(run);
		console_say(run->console, "[ fastrec: Dump %s ]", file->path);
	}
}

void run_sum_up(struct run *run)
{
	const char *output = run->options->recorder.output.path;
	char path[PATH_MAX + 16];
	struct error err;

	recorder_stats(run->recorder, &run->totals);
	if (run->stats_file.path)
		buf_append(&run->final_cpus, run->totals.cpus, run->totals.cpu_count * sizeof(struct cpu_stats));
	run->totals.cpus = (const struct cpu_stats *)run->final_cpus.data;
	run->totals.cpu_count = run->final_cpus.size / sizeof(struct cpu_stats);
	if (run->final_cpus.failed) {
		error_no_memory(&err);
		run_fail(run, &err);
	}

	if (run->totals.files > 1)
		snprintf(path, sizeof(path), "%s.<timestamp>", output);
	else
		snprintf(path, sizeof(path), "%s", *run->last_file ? run->last_file : output);
	console_set_status(run->console, NULL);
	summary_print(run->console, &run->totals, path);
}
