#include "fastrec/run/progress.h"

#include "fastrec/report/advice.h"
#include "fastrec/report/stderr_queue.h"
#include "fastrec/report/summary.h"

#include <stdio.h>
#include <unistd.h>

int progress_open(struct progress *progress, const struct options *options, struct console *console,
		  const struct files *files, struct error *err)
{
	*progress = (struct progress){ .options = options, .console = console, .files = files };
	if (!options->stats_path)
		return 0;
	return stats_file_open(&progress->stats_file, options->stats_path, options->recorder.output.path, err);
}

void progress_close(struct progress *progress)
{
	stats_file_close(&progress->stats_file);
	buf_free(&progress->final_cpus);
	buf_free(&progress->final_events);
}

/* Whoever reads a stream is likely to print on the same terminal. */
bool progress_wants_status_line(const struct progress *progress)
{
	const struct options *options = progress->options;
	struct stat output;

	if (options->quiet || options->no_status || !console_is_terminal())
		return false;
	return !options->uses_stdout || fstat(STDOUT_FILENO, &output) < 0 || !S_ISFIFO(output.st_mode);
}

void progress_show_status(struct progress *progress, struct recorder *recorder)
{
	struct run_stats stats;
	struct buf line = { 0 };
	char path[PATH_MAX];

	recorder_stats(recorder, &stats);
	if (stats.counted_ns != progress->shown.counted_ns)
		progress->counted_before = progress->shown;
	summary_append_status(&line, &progress->counted_before, &stats, files_output_path(progress->files, path));
	console_set_status(buf_text(&line));
	buf_free(&line);
	progress->shown = stats;
}

static const char *state_name(const struct progress *progress, const struct error *failure)
{
	if (failure->code)
		return "failed";
	return progress->summed_up ? "finished" : "recording";
}

int progress_write_stats(struct progress *progress, struct recorder *recorder, const struct error *failure,
			 struct error *err)
{
	struct run_stats stats = progress->totals;
	char last_path[PATH_MAX];

	if (!progress->options->stats_path)
		return 0;
	if (!progress->summed_up)
		recorder_stats(recorder, &stats);
	progress->dropped_messages = stderr_queue_dropped();

	const struct stats_snapshot snapshot = {
		.run = &stats,
		.state = state_name(progress, failure),
		.error = failure->code ? failure->text : NULL,
		.output = progress->options->recorder.output.path,
		.last_file = files_last_path(progress->files, last_path),
		.deleted_files = progress->files->retention.deleted,
		.hook_failures = progress->files->hooks.failures,
		.dropped_messages = progress->dropped_messages,
	};
	const int rc = stats_file_write(&progress->stats_file, &snapshot, err);
	const bool fails_run = progress->summed_up && !failure->code;

	if (rc < 0 && !fails_run && !progress->stats_file_failed)
		notify(&progress->options->recorder.notifier, NOTE_WARNING, "%s", err->text);
	progress->stats_file_failed = rc < 0;
	return fails_run ? rc : 0;
}

bool progress_stats_miss_drops(const struct progress *progress)
{
	return stderr_queue_dropped() != progress->dropped_messages;
}

static void advise(const struct progress *progress, const struct recorded_files *recorded)
{
	const struct options *options = progress->options;
	struct buf text = { 0 };
	char path[PATH_MAX];

	advice_append_why_empty(&text, options, &progress->totals);
	if (text.size) {
		notify(&options->recorder.notifier, NOTE_WARNING, "the recording has no sample: %s", buf_text(&text));
	} else if (progress->totals.compressed && (options->streaming || files_last_path(progress->files, path))) {
		advice_append_unpack(&text, options->streaming ? NULL : path);
		console_say(progress->console, "[ fastrec: for a viewer without zstd, make it plain: %s ]",
			    buf_text(&text));
	}
	if (progress->totals.counts.samples && progress->totals.files && !options->streaming) {
		buf_truncate(&text, 0);
		advice_append_next(&text, options, recorded);
		console_say(progress->console, "[ fastrec: to read it: %s ]", buf_text(&text));
	}
	buf_free(&text);
}

int progress_sum_up(struct progress *progress, struct recorder *recorder, struct error *err)
{
	struct run_stats *totals = &progress->totals;
	char path[PATH_MAX], shown[PATH_MAX + 16];

	recorder_stats(recorder, totals);
	if (progress->options->stats_path)
		buf_append(&progress->final_cpus, totals->cpus, totals->cpu_count * sizeof(struct cpu_stats));
	totals->cpus = (const struct cpu_stats *)progress->final_cpus.data;
	totals->cpu_count = progress->final_cpus.size / sizeof(struct cpu_stats);
	buf_append(&progress->final_events, totals->events, totals->event_count * sizeof(struct event_stats));
	totals->events = (const struct event_stats *)progress->final_events.data;
	totals->event_count = progress->final_events.size / sizeof(struct event_stats);
	progress->summed_up = true;

	if (totals->files > 1 || !files_last_path(progress->files, path))
		files_output_path(progress->files, path);
	snprintf(shown, sizeof(shown), "%s%s", path, totals->files > 1 ? ".<timestamp>" : "");
	console_set_status(NULL);
	stderr_queue_open_reserve();
	summary_print(progress->console, totals, shown);
	advise(progress, &(struct recorded_files){ path, totals->files > 1, progress->files->earlier_end_ns });
	return progress->final_cpus.failed || progress->final_events.failed ? error_no_memory(err) : 0;
}
