#include "fastread/input/stream.h"

#include "io/read/errors.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

#define PROGRESS_RECORDS 4096

void stream_fail(struct stream *stream, const struct error *err)
{
	if (!stream->stopped)
		console_error(stream->console, "%s", err->text);
	if (!stream->first_error.code)
		stream->first_error = *err;
	stream->file_failed = true;
	stream->stopped |= err->code == -ENOMEM;
}

void stream_no_memory(struct stream *stream)
{
	struct error err;

	error_no_memory(&err);
	stream_fail(stream, &err);
}

static bool is_standard_input(const char *path)
{
	return strcmp(path, "-") == 0;
}

static int look_at_input(const char *path, struct stat *status, struct error *err)
{
	if (is_standard_input(path) && isatty(STDIN_FILENO))
		return error_set(err, -ENOTTY, "standard input is a terminal; pipe a recording in, or name a file");
	if ((is_standard_input(path) ? fstat(STDIN_FILENO, status) : stat(path, status)) == 0)
		return 0;
	return error_set(err, -errno, "cannot open %s: %s; name a recording with -i", path, strerror(errno));
}

static uint64_t half_of_memory(void)
{
	return (uint64_t)sysconf(_SC_PHYS_PAGES) / 2 * (uint64_t)sysconf(_SC_PAGESIZE);
}

bool stream_open(struct stream *stream, const struct options *options, struct console *console,
		 struct stream_hooks hooks)
{
	bool size_is_known = true;

	*stream = (struct stream){ .options = options, .console = console, .hooks = hooks };
	for (size_t i = 0; i < options->input_count; i++) {
		struct stat status = { 0 };
		struct error err;

		if (look_at_input(options->inputs[i], &status, &err) < 0) {
			stream_fail(stream, &err);
			stream->stopped = true;
			return false;
		}
		size_is_known &= S_ISREG(status.st_mode);
		stream->total_bytes += (uint64_t)status.st_size;
	}
	if (!size_is_known)
		stream->total_bytes = 0;
	if (!hooks.as_stored && sorter_create(&stream->sorter, half_of_memory()) < 0)
		stream_no_memory(stream);
	return !stream->stopped;
}

void stream_close(struct stream *stream)
{
	data_reader_close(stream->reader);
	sorter_destroy(stream->sorter);
	events_free(&stream->events);
	tracing_data_free(&stream->formats);
	runs_free(&stream->runs);
	copies_free(&stream->copies);
}

struct stream_event *stream_event(struct stream *stream, const struct data_event *event)
{
	if (LIKELY(event->index < stream->events.matched_count) ||
	    events_match(&stream->events, stream->info, &stream->formats))
		return stream->events.of_input[event->index];
	stream_no_memory(stream);
	return NULL;
}

static const char *name_of(const char *path)
{
	return is_standard_input(path) ? "standard input" : path;
}

static void begin_file(struct stream *stream)
{
	const char *path = stream->options->inputs[stream->file_number++];
	struct error err;

	stream->name = name_of(path);
	stream->file = (struct tally){ 0 };
	stream->file_failed = stream->file_ended = stream->is_admitted = stream->is_left_out = false;
	events_begin_input(&stream->events);
	if ((is_standard_input(path) ? data_reader_open_fd(&stream->reader, STDIN_FILENO, stream->name, &err)
				     : data_reader_open(&stream->reader, path, &err)) < 0) {
		stream_fail(stream, &err);
		return;
	}
	stream->info = data_reader_info(stream->reader);
	if (stream->options->input_count == 1)
		stream->total_bytes = stream->info->input_bytes;
	data_reader_set_wait_hook(stream->reader, (struct wait_hook){ stream->hooks.on_wait, stream->hooks.context });
}

static void leave_out(struct stream *stream, const char *original, bool is_repeat)
{
	struct error err;

	stream->is_left_out = true;
	stream->total.repeated_files++;
	if (is_repeat) {
		console_warn(stream->console, "%s repeats what was read from %s, and is left out", stream->name,
			     original);
		return;
	}
	error_set(&err, -EINVAL, "%s has some of the same files of a run as %s, and is left out; name only one of them",
		  stream->name, original);
	stream_fail(stream, &err);
}

/* Decides whether the input is to be read. A stream has said what it is once its first record has come. */
static bool admit(struct stream *stream)
{
	const struct run_part *overlap = NULL;
	const char *original = NULL;
	struct run_part part = { 0 };

	stream->is_admitted = true;
	if (runs_identify(&stream->runs, stream->name, stream->info, &part))
		overlap = runs_find_overlap(&stream->runs, &part);
	else if (copies_add(&stream->copies, stream->options->inputs[stream->file_number - 1], &original) < 0)
		stream_no_memory(stream);
	if (overlap || original) {
		leave_out(stream, overlap ? overlap->name : name_of(original),
			  !overlap || run_part_holds(overlap, &part));
		return false;
	}
	if (part.run_id == stream->previous.run_id && part.first == stream->previous.last + 1)
		return true;
	/* The files that perf rotates do not say so, and are taken to follow each other. */
	if (!part.run_id && !stream->previous.run_id)
		return true;
	stream->lacks_start = part.first > 0;
	stream->breaks++;
	if (stream->hooks.on_break)
		stream->hooks.on_break(stream->hooks.context);
	return true;
}

/* A sample whose header is damaged can pass for a record of another type. */
static void compare_with_note(struct stream *stream)
{
	const struct data_info *info = stream->info;
	const bool is_whole = info->layout != DATA_LAYOUT_PIPE || (info->note.flags & FILE_NOTE_CLOSED);
	struct error err;

	if (!info->has_note || !is_whole || stream->file_failed ||
	    stream->file.counts.samples == info->note.counts.samples)
		return;
	read_error_damaged(&err, stream->name, info->note_offset,
			   "the recorder noted %" PRIu64 " samples, and there are %" PRIu64, info->note.counts.samples,
			   stream->file.counts.samples);
	stream_fail(stream, &err);
}

static void warn_of_holes(const struct stream *stream)
{
	const struct tally *file = &stream->file;
	const uint32_t cut_before = stream->info->note.cut_files;

	if (file->cut_files > cut_before && !stream->file_failed)
		console_warn(stream->console,
			     "%s is cut short: the stream ends before its recorder had finished, so its last records "
			     "are missing",
			     stream->name);
	if (cut_before)
		console_warn(stream->console, "%s was unpacked from %" PRIu32 " input%s cut short or damaged",
			     stream->name, cut_before, cut_before == 1 ? " that was" : "s that were");
	if (file->missing_files)
		console_warn(stream->console, "%s was unpacked with %" PRIu64 " file%s of the run missing",
			     stream->name, file->missing_files, plural(file->missing_files));
}

static void count_file(struct stream *stream)
{
	struct run_part part = { 0 };

	compare_with_note(stream);
	tally_finish_file(&stream->file, stream->info, stream->file_failed);
	warn_of_holes(stream);
	if (runs_identify(&stream->runs, stream->name, stream->info, &part) && !runs_find_overlap(&stream->runs, &part))
		runs_add(&stream->runs, &part);
	stream->previous = stream->file_failed ? (struct run_part){ 0 } : part;
	if (!events_match(&stream->events, stream->info, &stream->formats) || stream->formats.failed ||
	    stream->runs.failed)
		stream_no_memory(stream);
	if (stream->hooks.on_file_end)
		stream->hooks.on_file_end(stream->hooks.context);
	stream->overlapping_files += stream->file.oldest_ns && stream->file.oldest_ns < stream->total.newest_ns;
	tally_add(&stream->total, &stream->file);
}

static void end_file(struct stream *stream)
{
	if (!stream->is_left_out)
		count_file(stream);
	stream->done_bytes += stream->info->input_bytes;
	tracing_data_free(&stream->formats);
	data_reader_close(stream->reader);
	stream->reader = NULL;
	stream->info = NULL;
}

static void finish(struct stream *stream)
{
	const struct tally *total = &stream->total;
	struct buf extent = { 0 };

	if (stream->is_finished)
		return;
	stream->is_finished = true;
	runs_finish(&stream->runs, &stream->total, stream->console);
	if (total->expired_samples)
		console_warn(stream->console,
			     "%" PRIu64 " expired sample%s left out of dumps; record with a larger --buffer-size",
			     total->expired_samples, total->expired_samples == 1 ? " was" : "s were");
	/* Whoever names one rotated file knows that it is not the whole run. */
	if (!stream->hooks.states_extent && total->files > 1)
		tally_describe_extent(total, "the inputs are ", "", &extent);
	if (extent.size)
		console_warn(stream->console, "%s", buf_text(&extent));
	buf_free(&extent);
}

/* Reads and counts a record. Returns false at the end of the input, or of its sound part. */
static bool read_record(struct stream *stream, struct data_record *out)
{
	struct error err;
	const int rc = data_reader_next(stream->reader, out, &err);

	if (UNLIKELY(!stream->is_admitted) && !admit(stream))
		return false;
	if (UNLIKELY(rc <= 0)) {
		if (rc < 0)
			stream_fail(stream, &err);
		return false;
	}
	tally_record(&stream->file, out);
	if (out->header->type == PERF_RECORD_SAMPLE) {
		struct stream_event *event = stream_event(stream, out->event);

		if (!event)
			return false;
		event->samples++;
	}
	if (UNLIKELY(stream->file.records % PROGRESS_RECORDS == 1))
		console_progress(stream->console, stream->total.records + stream->file.records,
				 stream->done_bytes + data_reader_position(stream->reader), stream->total_bytes);
	return true;
}

static int hand_to_sorter(struct stream *stream, const struct data_record *record)
{
	const int rc = (record->event->attr.write_backward ? sorter_add_backward : sorter_add)(
		stream->sorter, record->header, record->sample.time_ns, record->event->index);

	stream->is_holding = rc == -ENOSPC;
	if (!stream->is_holding)
		return rc;
	stream->held = *record;
	if (!stream->sorter_overflowed)
		console_warn(stream->console,
			     "%s has more between two round markers than can be sorted; "
			     "some records will come out of order",
			     stream->name);
	stream->sorter_overflowed = true;
	return sorter_release_all(stream->sorter);
}

/* Takes one step through the input. Returns true if *out needs no sorting, and is the stream's next record. */
static bool advance(struct stream *stream, struct data_record *out)
{
	int rc = 0;

	if (UNLIKELY(stream->is_holding)) {
		*out = stream->held;
		rc = hand_to_sorter(stream, out);
	} else if (UNLIKELY(!read_record(stream, out))) {
		stream->file_ended = true;
		rc = stream->sorter ? sorter_release_all(stream->sorter) : 0;
	} else if (!stream->sorter || (out->event && (stream->info->by_fastrec || !out->sample.time_ns))) {
		return true;
	} else if (out->event) {
		rc = hand_to_sorter(stream, out);
	} else if (out->header->type == RECORD_FINISHED_ROUND) {
		rc = sorter_end_round(stream->sorter);
	}
	if (UNLIKELY(rc < 0))
		stream_no_memory(stream);
	return false;
}

static bool take_sorted(struct stream *stream, struct data_record *out)
{
	const struct lane_entry *entry = stream->sorter ? sorter_take(stream->sorter) : NULL;

	if (!entry)
		return false;
	out->header = lane_entry_data(entry);
	out->stored = NULL;
	out->event = stream->info->events[entry->tag];
	out->offset = 0;
	return data_record_parse(out);
}

bool stream_next(struct stream *stream, struct data_record *out)
{
	while (LIKELY(!stream->stopped)) {
		if (UNLIKELY(!stream->reader)) {
			if (stream->file_number == stream->options->input_count) {
				finish(stream);
				return false;
			}
			begin_file(stream);
			continue;
		}
		if (take_sorted(stream, out))
			return true;
		if (UNLIKELY(stream->file_ended))
			end_file(stream);
		else if (advance(stream, out))
			return true;
	}
	return false;
}
