/*
 * fastread check. Damage is a broken structure, or a file of fastrec's that contradicts its own note. Disorder in
 * perf's files, loss, holes in a run and unknown processes are facts about a sound recording, and fail only a strict
 * check.
 */
#include "fastread/commands.h"

#include "base/text/escape.h"
#include "base/time/clock.h"
#include "fastread/input/tasks.h"
#include "io/read/errors.h"

#include <inttypes.h>

struct check {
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
	const struct data_info *info = stream->info;
	const uint64_t late = stream->file.counts.late;
	struct error err;

	check->compressed |= info->compressed;
	check->skipped_trace_bytes += info->skipped_trace_bytes;
	/* A stream's counts come at its end, and a filter on the way, such as `perf inject`, may reorder it. */
	if (!info->has_note || info->layout == DATA_LAYOUT_PIPE || stream->file_failed ||
	    late <= info->note.counts.late)
		return;
	read_error_damaged(&err, stream->name, stream->file.first_late_offset,
			   "time steps back, for %" PRIu64 " record%s in all where the recorder noted %" PRIu64, late,
			   plural(late), info->note.counts.late);
	stream_fail(stream, &err);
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

static bool is_sorted(const struct stream *stream)
{
	return !stream->total.counts.late && !stream->overlapping_files;
}

static const char *json_bool(bool value)
{
	return value ? "true" : "false";
}

static void write_json(const struct check *check, struct buf *out)
{
	const struct stream *stream = &check->stream;

	buf_printf(out, "{\"ok\": %s, \"error\": ", json_bool(!stream->first_error.code));
	if (stream->first_error.code)
		escape_json(out, stream->first_error.text);
	buf_printf(out, "%s, ", stream->first_error.code ? "" : "null");
	tally_write_json(&stream->total, out);
	buf_printf(out, ", \"sorted\": %s, \"out_of_order\": %" PRIu64 ", \"overlapping_files\": %" PRIu64,
		   json_bool(is_sorted(stream)), stream->total.counts.late, stream->overlapping_files);
	buf_printf(out, ", \"unknown_process_samples\": %" PRIu64 ", \"unfinished_files\": %" PRIu64,
		   check->unknown_process_samples, stream->total.unfinished_files);
	buf_printf(out, ", \"compressed\": %s, \"skipped_trace_bytes\": %" PRIu64 ", \"events\": [",
		   json_bool(check->compressed), check->skipped_trace_bytes);
	for (uint32_t i = 0; i < stream->events.count; i++) {
		buf_printf(out, "%s{\"name\": ", i ? ", " : "");
		escape_json(out, stream->events.all[i]->name);
		buf_printf(out, ", \"samples\": %" PRIu64 "}", stream->events.all[i]->samples);
	}
	buf_printf(out, "]}\n");
}

static void write_counts(const struct check *check, struct buf *out)
{
	const struct stream *stream = &check->stream;
	const struct tally *total = &stream->total;

	buf_printf(out, "files:      %" PRIu64 ", %s", total->files, check->compressed ? "compressed" : "plain");
	if (total->unfinished_files)
		buf_printf(out, "; %" PRIu64 " unfinished, read up to the last checkpoint", total->unfinished_files);
	if (total->repeated_files)
		buf_printf(out, "; %" PRIu64 " repeated, and left out", total->repeated_files);
	tally_describe_extent(total, "\n            ", "", out);
	buf_printf(out, "\nrecords:    %" PRIu64 "\n", total->records);
	buf_printf(out, "samples:    %" PRIu64 " in %.3f s\n", total->counts.samples,
		   (double)(total->last_sample_ns - total->first_sample_ns) / NS_PER_S);
	for (uint32_t i = 0; i < stream->events.count; i++) {
		if (stream->events.all[i]->is_dummy && !stream->events.all[i]->samples)
			continue;
		buf_printf(out, "            %" PRIu64 " of ", stream->events.all[i]->samples);
		escape_terminal(out, stream->events.all[i]->name);
		buf_printf(out, "\n");
	}
	buf_printf(out, "lost:       ");
	tally_describe_lack(total, out);
	buf_printf(out, "\nthrottled:  %" PRIu64 " time%s\n", total->counts.throttled, plural(total->counts.throttled));
	if (check->skipped_trace_bytes)
		buf_printf(out, "skipped:    %" PRIu64 " bytes of hardware trace\n", check->skipped_trace_bytes);
}

static void write_findings(const struct check *check, struct buf *out)
{
	const struct stream *stream = &check->stream;
	const uint64_t late = stream->total.counts.late, unknown = check->unknown_process_samples;

	buf_printf(out, "order:      %s", is_sorted(stream) ? "sorted" : "unsorted");
	if (late)
		buf_printf(out, "; %" PRIu64 " record%s stored after a newer one", late, plural(late));
	if (stream->overlapping_files)
		buf_printf(out, "; %" PRIu64 " file%s begun before an earlier one had ended", stream->overlapping_files,
			   plural(stream->overlapping_files));
	if (unknown)
		buf_printf(out, "\nprocesses:  unknown for %" PRIu64 " sample%s, the first of pid %" PRIu32 "\n",
			   unknown, plural(unknown), check->first_unknown_pid);
	else
		buf_printf(out, "\nprocesses:  all known\n");
	buf_printf(out, "structure:  %s\n", stream->first_error.code ? "NOT SOUND" : "sound");
}

static bool is_flawless(const struct check *check)
{
	const struct tally *total = &check->stream.total;

	return is_sorted(&check->stream) && !check->unknown_process_samples && !total->unfinished_files &&
	       !tally_has_loss(total) && !tally_has_holes(total);
}

enum exit_status check_run(const struct options *options, struct console *console)
{
	struct check check = { 0 };
	const struct stream_hooks hooks = { .states_extent = true,
					    .on_file_end = compare_with_note,
					    .context = &check };
	struct data_record record;

	if (stream_open(&check.stream, options, console, hooks) && tasks_init(&check.tasks) < 0)
		stream_no_memory(&check.stream);
	while (stream_next(&check.stream, &record)) {
		if (UNLIKELY(tasks_at_opening(&check.tasks, &check.stream)))
			tasks_begin(&check.tasks, &check.stream);
		if (record.header->type == PERF_RECORD_SAMPLE)
			check_process(&check, &record.sample);
		else
			tasks_learn(&check.tasks, &check.stream, &record);
	}
	if (options->json) {
		write_json(&check, &console->out);
	} else if (check.stream.total.files) {
		write_counts(&check, &console->out);
		write_findings(&check, &console->out);
	}

	const enum exit_status status = options->strict && !is_flawless(&check) ? EXIT_NOT_STRICT : EXIT_SOUND;
	tasks_free(&check.tasks);
	stream_close(&check.stream);
	return status;
}
