#include "fastread/input/stream.h"

#include "fastread/input/tracing_data.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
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
	if (!hooks.as_stored && sorter_create(&stream->sorter) < 0)
		stream_no_memory(stream);
	return !stream->stopped;
}

void stream_close(struct stream *stream)
{
	data_reader_close(stream->reader);
	sorter_destroy(stream->sorter);
	for (uint32_t i = 0; i < stream->event_count; i++)
		free(stream->events[i]);
	free(stream->events);
	free(stream->file_events);
	dictionary_free(&stream->names);
}

/* For recordings that do not say, which are old pipes and files that have lost their end. */
static void make_up_name(const struct data_info *info, const struct perf_event_attr *attr, char *out, size_t size)
{
	static const char *const common[][2] = {
		[PERF_TYPE_HARDWARE] = { "cycles", "instructions" },
		[PERF_TYPE_SOFTWARE] = { "cpu-clock", "task-clock" },
	};
	struct tracepoint_format format;

	if (attr->type < ARRAY_SIZE(common) && attr->config < ARRAY_SIZE(common[0]))
		snprintf(out, size, "%s", common[attr->type][attr->config]);
	else if (attr->type == PERF_TYPE_TRACEPOINT && tracing_data_find(info, attr->config, &format))
		snprintf(out, size, "%.100s:%s", format.system, format.name);
	else
		snprintf(out, size, "type=%" PRIu32 ",config=%#" PRIx64, attr->type, (uint64_t)attr->config);
}

static struct stream_event *add_event(struct stream *stream, const char *name)
{
	struct stream_event **events =
		realloc(stream->events, (stream->event_count + 1) * sizeof(struct stream_event *));

	if (!events)
		return NULL;
	stream->events = events;

	struct stream_event *event = calloc(1, sizeof(*event));
	if (event) {
		*event = (struct stream_event){ .name = name, .index = stream->event_count };
		events[stream->event_count++] = event;
	}
	return event;
}

static struct stream_event *match_event(struct stream *stream, const struct data_event *source)
{
	struct stream_event *event = NULL;
	char made_up[256];

	if (!source->name)
		make_up_name(stream->info, &source->attr, made_up, sizeof(made_up));

	const char *name = dictionary_text(&stream->names, source->name ? source->name : made_up);
	for (uint32_t i = 0; i < stream->event_count && !event; i++) {
		if (stream->events[i]->name == name && stream->events[i]->last_file != stream->file_number)
			event = stream->events[i];
	}
	if (!event && !stream->names.failed)
		event = add_event(stream, name);
	if (event) {
		event->last_file = stream->file_number;
		event->is_dummy = source->attr.type == PERF_TYPE_SOFTWARE && source->attr.config == PERF_COUNT_SW_DUMMY;
	}
	return event;
}

/* Matches all of the input's events at once, so that they keep their order. */
static bool match_events(struct stream *stream)
{
	const struct data_info *info = stream->info;
	struct stream_event **events =
		realloc(stream->file_events, (info->event_count + 1) * sizeof(struct stream_event *));

	if (!events)
		return false;
	stream->file_events = events;
	for (; stream->file_event_count < info->event_count; stream->file_event_count++) {
		events[stream->file_event_count] = match_event(stream, info->events[stream->file_event_count]);
		if (!events[stream->file_event_count])
			return false;
	}
	return true;
}

struct stream_event *stream_event(struct stream *stream, const struct data_event *event)
{
	if (LIKELY(event->index < stream->file_event_count) || match_events(stream))
		return stream->file_events[event->index];
	stream_no_memory(stream);
	return NULL;
}

static void begin_file(struct stream *stream)
{
	const char *path = stream->options->inputs[stream->file_number++];
	struct error err;

	stream->name = is_standard_input(path) ? "standard input" : path;
	stream->file = (struct tally){ 0 };
	stream->file_failed = stream->file_ended = false;
	stream->file_event_count = 0;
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

static void end_file(struct stream *stream)
{
	if (!match_events(stream))
		stream_no_memory(stream);
	tally_finish_file(&stream->file, stream->info);
	if (stream->hooks.on_file_end)
		stream->hooks.on_file_end(stream->hooks.context);
	stream->overlapping_files += stream->file.oldest_ns && stream->file.oldest_ns < stream->total.newest_ns;
	tally_add(&stream->total, &stream->file);
	stream->done_bytes += stream->info->input_bytes;
	data_reader_close(stream->reader);
	stream->reader = NULL;
	stream->info = NULL;
}

/* Reads and counts a record. Returns false at the end of the input, or of its sound part. */
static bool read_record(struct stream *stream, struct data_record *out)
{
	struct error err;
	const int rc = data_reader_next(stream->reader, out, &err);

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
	const int rc = sorter_add(stream->sorter, record->header, record->sample.time_ns, record->event->index);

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
	} else if (out->event && out->event->attr.write_backward) {
		rc = sorter_add_backward(stream->sorter, out->header, out->sample.time_ns, out->event->index);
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
			if (stream->file_number == stream->options->input_count)
				return false;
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
