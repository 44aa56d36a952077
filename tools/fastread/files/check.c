/*
 * fastread check. Damage is a broken structure, or a file of fastrec's that contradicts its own note. Disorder in
 * perf's files, loss, holes in a run and unknown processes are facts about a sound recording, and fail only a strict
 * check.
 */
#include "fastread/commands.h"

#include "base/text/escape.h"
#include "base/text/units.h"
#include "base/time/clock.h"
#include "fastread/input/dates.h"
#include "fastread/input/stream.h"
#include "io/read/errors.h"
#include "symbol/tasks.h"

#include <errno.h>
#include <inttypes.h>

struct check {
	struct failures failures;
	struct stream stream;
	struct tasks tasks;
	uint64_t unknown_process_samples;
	uint32_t first_unknown_pid;
	uint64_t skipped_trace_bytes;
	bool compressed;
};

static void compare_with_note(void *context)
{
	struct check *check = context;
	struct stream *stream = &check->stream;
	const struct data_info *info = stream->inputs.current.info;
	const uint64_t late = stream->coverage.file.counts.late;
	struct error err;

	check->compressed |= info->compressed;
	check->skipped_trace_bytes += info->skipped_trace_bytes;
	/* A stream's counts come at its end, and a filter on the way, such as `perf inject`, may reorder it. */
	if (!info->has_note || info->layout == DATA_LAYOUT_PIPE || check->failures.in_current_input ||
	    late <= info->note.counts.late)
		return;
	read_error_damaged(&err, stream->inputs.current.name, stream->coverage.file.first_late_offset,
			   "time steps back, for %" PRIu64 " record%s in all where the recorder noted %" PRIu64, late,
			   plural(late), info->note.counts.late);
	failures_add(&check->failures, &err);
}

static void check_process(struct check *check, const struct sample *sample)
{
	if (sample->pid == 0 || sample->pid == UINT32_MAX ||
	    task_table_name(check->tasks.table, sample->pid, sample->tid) ||
	    task_table_name(check->tasks.table, sample->pid, sample->pid))
		return;
	if (!check->unknown_process_samples++)
		check->first_unknown_pid = sample->pid;
}

/* Returns 0 or -ENOMEM. */
static int check_record(struct check *check, const struct data_record *record)
{
	const struct recording *recording = &check->stream.inputs.current;

	if (UNLIKELY(tasks_at_start(&check->tasks, recording)) && tasks_begin(&check->tasks, recording) < 0)
		return -ENOMEM;
	if (record->header->type != PERF_RECORD_SAMPLE)
		return tasks_learn(&check->tasks, recording, record);
	if (stream_selects_record(&check->stream))
		check_process(check, &record->sample);
	return 0;
}

static bool is_sorted(const struct coverage *coverage)
{
	return !coverage->total.counts.late && !coverage->overlapping_files;
}

static void write_json_events(const struct stream_events *events, struct json *json)
{
	struct json list = json_begin_array(json, "events", JSON_ONE_LINE);

	for (uint32_t i = 0; i < events->count; i++) {
		struct json item = json_begin_object(&list, NULL, JSON_ONE_LINE);

		json_text(&item, "name", events->all[i]->name);
		json_u64(&item, "samples", events->all[i]->samples);
		json_end(&item);
	}
	json_end(&list);
}

static void write_json(const struct check *check, struct buf *out)
{
	const struct coverage *coverage = &check->stream.coverage;
	const struct error *error = &check->failures.first;
	struct json json = json_begin(out, JSON_ONE_LINE);

	json_bool(&json, "ok", !error->code);
	json_text(&json, "error", error->code ? error->text : NULL);
	read_stats_write_json(&coverage->total, &json);
	json_bool(&json, "sorted", is_sorted(coverage));
	json_u64(&json, "out_of_order", coverage->total.counts.late);
	json_u64(&json, "overlapping_files", coverage->overlapping_files);
	json_u64(&json, "unknown_process_samples", check->unknown_process_samples);
	json_u64(&json, "unfinished_files", coverage->total.unfinished_files);
	json_bool(&json, "compressed", check->compressed);
	json_u64(&json, "skipped_trace_bytes", check->skipped_trace_bytes);
	write_json_events(&check->stream.events, &json);
	json_end(&json);
	buf_append(out, "\n", 1);
}

static void write_counts(const struct check *check, struct buf *out)
{
	const struct stream *stream = &check->stream;
	const struct coverage *coverage = &stream->coverage;
	const struct read_stats *total = &coverage->total;
	const uint64_t length_ns = coverage_length_ns(coverage);

	buf_printf(out, "files:      %" PRIu64 ", %s", total->files, check->compressed ? "compressed" : "plain");
	if (total->unfinished_files)
		buf_printf(out, "; %" PRIu64 " unfinished, read up to the last checkpoint", total->unfinished_files);
	if (total->skipped_files)
		buf_printf(out, "; %" PRIu64 " more outside the window, and not checked", total->skipped_files);
	if (total->repeated_files)
		buf_printf(out, "; %" PRIu64 " repeated, and left out", total->repeated_files);
	read_stats_describe_extent(total, "\n            ", "", out);
	buf_printf(out, "\nrecords:    %" PRIu64 "\n", total->records);
	buf_printf(out, "samples:    %" PRIu64 " in %.3f s\n", total->counts.samples, (double)length_ns / NS_PER_S);
	for (uint32_t i = 0; i < stream->events.count; i++) {
		if (stream->events.all[i]->is_dummy && !stream->events.all[i]->samples)
			continue;
		buf_printf(out, "            %" PRIu64 " of ", stream->events.all[i]->samples);
		escape_terminal(out, stream->events.all[i]->name);
		buf_printf(out, "\n");
	}
	if (stream_is_narrowed(stream))
		buf_printf(out, "unselected: %" PRIu64 " more sample%s in these files, checked but not counted\n",
			   total->unselected_samples, plural(total->unselected_samples));
	if (coverage->first_date_ns && !coverage->lacks_dates) {
		buf_printf(out, "time:       ");
		date_format_span(out, coverage->first_date_ns, coverage->last_date_ns, 0);
		buf_printf(out, "\n");
	}
	buf_printf(out, "lost:       ");
	read_stats_describe_lack(total, out);
	buf_printf(out, "\nthrottled:  %" PRIu64 " time%s\n", total->counts.throttled, plural(total->counts.throttled));
	if (check->skipped_trace_bytes)
		buf_printf(out, "skipped:    %" PRIu64 " bytes of hardware trace\n", check->skipped_trace_bytes);
}

static void write_findings(const struct check *check, struct buf *out)
{
	const struct coverage *coverage = &check->stream.coverage;
	const uint64_t late = coverage->total.counts.late, unknown = check->unknown_process_samples;

	buf_printf(out, "order:      %s", is_sorted(coverage) ? "sorted" : "unsorted");
	if (late)
		buf_printf(out, "; %" PRIu64 " record%s stored after a newer one", late, plural(late));
	if (coverage->overlapping_files)
		buf_printf(out, "; %" PRIu64 " file%s begun before an earlier one had ended",
			   coverage->overlapping_files, plural(coverage->overlapping_files));
	if (unknown)
		buf_printf(out, "\nprocesses:  unknown for %" PRIu64 " sample%s, the first of pid %" PRIu32 "\n",
			   unknown, plural(unknown), check->first_unknown_pid);
	else
		buf_printf(out, "\nprocesses:  all known\n");
	buf_printf(out, "structure:  %s\n", check->failures.first.code ? "NOT SOUND" : "sound");
}

static bool is_flawless(const struct check *check)
{
	const struct read_stats *total = &check->stream.coverage.total;

	return is_sorted(&check->stream.coverage) && !check->unknown_process_samples && !total->unfinished_files &&
	       !read_stats_has_loss(total) && !read_stats_has_holes(total);
}

enum exit_status check_run(const struct read_options *options, struct printer *printer)
{
	struct check check = { .failures.printer = printer };
	const struct stream_config config = { .selection = &options->selection,
					      .pack_use = options->strict ? PACK_USE_VERIFIED : PACK_USE_RECORDINGS,
					      .states_extent = true,
					      .reads_whole_files = true,
					      .ignores_switches = true,
					      .on_file_end = compare_with_note,
					      .context = &check };
	struct data_record record;

	if (stream_open(&check.stream, &config, &check.failures) &&
	    tasks_init(&check.tasks, printer_notifier(printer)) < 0)
		failures_no_memory(&check.failures);
	while (stream_next(&check.stream, &record)) {
		if (check_record(&check, &record) < 0)
			failures_no_memory(&check.failures);
	}
	if (options->json) {
		write_json(&check, &printer->out);
	} else if (check.stream.coverage.total.files && !check.failures.is_fatal) {
		write_counts(&check, &printer->out);
		write_findings(&check, &printer->out);
	}

	const enum exit_status status = options->strict && !is_flawless(&check) ? EXIT_NOT_STRICT : EXIT_SOUND;
	tasks_free(&check.tasks);
	stream_close(&check.stream);
	return status;
}
