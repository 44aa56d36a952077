#include "fastread/input/stream.h"

#define PROGRESS_RECORDS 4096

bool stream_open(struct stream *stream, const struct stream_config *config, struct failures *failures)
{
	const struct inputs_config inputs = { config->selection->inputs.list, config->selection->inputs.count,
					      config->pack_use, config->keeps_files };
	struct error err;

	*stream = (struct stream){ .failures = failures, .config = *config };
	if (inputs_init(&stream->inputs, &inputs, failures, &err) < 0)
		failures_add_fatal(failures, &err);
	else if (!config->as_stored && reorder_init(&stream->reorder) < 0)
		failures_no_memory(failures);
	return !failures->is_fatal;
}

void stream_close(struct stream *stream)
{
	if (!stream->failures)
		return;
	inputs_free(&stream->inputs);
	coverage_free(&stream->coverage);
	events_free(&stream->events);
	tracing_data_free(&stream->formats);
	reorder_free(&stream->reorder);
}

struct stream_event *stream_event(struct stream *stream, const struct data_event *event)
{
	if (LIKELY(event->index < stream->events.matched_count) ||
	    events_match(&stream->events, stream->inputs.current.info, &stream->formats))
		return stream->events.of_input[event->index];
	failures_no_memory(stream->failures);
	return NULL;
}

static void begin_input(struct stream *stream)
{
	struct error err;

	stream->coverage.file = (struct tally){ 0 };
	stream->failures->in_current_input = stream->input_ended = false;
	stream->admission = ADMISSION_PENDING;
	events_begin_input(&stream->events);
	if (inputs_open_next(&stream->inputs, &err) < 0)
		failures_add(stream->failures, &err);
	else if (stream->inputs.reader)
		data_reader_set_wait_hook(stream->inputs.reader,
					  (struct wait_hook){ stream->config.on_wait, stream->config.context });
}

/* Returns false if the input is left out. */
static bool admit(struct stream *stream)
{
	stream->admission = coverage_admit(&stream->coverage, &stream->inputs, stream->failures);
	if (stream->admission == ADMISSION_AFTER_BREAK && stream->config.on_break)
		stream->config.on_break(stream->config.context);
	return stream->admission != ADMISSION_LEFT_OUT;
}

static void end_input(struct stream *stream)
{
	if (stream->admission != ADMISSION_LEFT_OUT) {
		coverage_end_input(&stream->coverage, &stream->inputs.current, stream->failures);
		if (!events_match(&stream->events, stream->inputs.current.info, &stream->formats) ||
		    stream->formats.failed)
			failures_no_memory(stream->failures);
		if (stream->config.on_file_end)
			stream->config.on_file_end(stream->config.context);
	}
	tracing_data_free(&stream->formats);
	inputs_close_current(&stream->inputs);
}

/* Reads and counts a record. Returns false at the end of the input, or at damage. */
static bool read_record(struct stream *stream, struct data_record *out)
{
	struct coverage *coverage = &stream->coverage;
	struct error err;
	const int rc = data_reader_next(stream->inputs.reader, out, &err);

	if (UNLIKELY(stream->admission == ADMISSION_PENDING) && !admit(stream))
		return false;
	if (UNLIKELY(rc <= 0)) {
		if (rc < 0)
			failures_add(stream->failures, &err);
		return false;
	}
	tally_record(&coverage->file, out);
	if (out->header->type == PERF_RECORD_SAMPLE) {
		struct stream_event *event = stream_event(stream, out->event);

		if (!event)
			return false;
		event->samples++;
	}
	if (UNLIKELY(coverage->file.records % PROGRESS_RECORDS == 1))
		printer_progress(stream->failures->printer, coverage->total.records + coverage->file.records,
				 inputs_bytes_read(&stream->inputs), stream->inputs.total_bytes);
	return true;
}

static bool needs_sorting(const struct stream *stream, const struct data_record *record)
{
	return !stream->config.as_stored &&
	       (!record->event || (!stream->inputs.current.info->by_fastrec && record->sample.time_ns));
}

/* Takes one step through the input. Returns true if *out needs no sorting, and is the stream's next record. */
static bool advance(struct stream *stream, struct data_record *out)
{
	struct reorder *reorder = &stream->reorder;
	const bool had_overflowed = reorder->has_overflowed;
	int rc;

	if (UNLIKELY(reorder->is_holding)) {
		rc = reorder_add_held(reorder);
	} else if (UNLIKELY(!read_record(stream, out))) {
		stream->input_ended = true;
		rc = stream->config.as_stored ? 0 : reorder_flush(reorder);
	} else if (needs_sorting(stream, out)) {
		rc = reorder_add(reorder, out);
	} else {
		return true;
	}
	if (UNLIKELY(reorder->has_overflowed && !had_overflowed))
		printer_warn(stream->failures->printer,
			     "%s has more between two round markers than can be sorted; "
			     "some records will come out of order",
			     stream->inputs.current.name);
	if (UNLIKELY(rc < 0))
		failures_no_memory(stream->failures);
	return false;
}

bool stream_next(struct stream *stream, struct data_record *out)
{
	while (LIKELY(!stream->failures->is_fatal)) {
		if (UNLIKELY(!stream->inputs.reader)) {
			if (!inputs_has_next(&stream->inputs)) {
				coverage_finish(&stream->coverage, !stream->config.states_extent,
						stream->failures->printer);
				return false;
			}
			begin_input(stream);
			continue;
		}
		if (!stream->config.as_stored && reorder_take(&stream->reorder, stream->inputs.current.info, out))
			return true;
		if (UNLIKELY(stream->input_ended))
			end_input(stream);
		else if (advance(stream, out))
			return true;
	}
	return false;
}

bool stream_selects(struct stream *stream, const struct data_record *record, const struct stream_event *event,
		    uint64_t *time_ns, uint64_t *period)
{
	(void)time_ns;
	(void)period;
	return stream_selects_event(stream, event) && stream_selects_task(stream, record);
}

bool stream_selects_task(struct stream *stream, const struct data_record *record)
{
	return stream && record;
}

bool stream_selects_event(struct stream *stream, const struct stream_event *event)
{
	return stream && event;
}

struct time_window stream_window(const struct stream *stream)
{
	(void)stream;
	return (struct time_window){ 0, UINT64_MAX };
}

uint64_t stream_date_ns(const struct stream *stream, uint64_t time_ns)
{
	(void)stream;
	return time_ns;
}

const char *stream_cgroup(struct stream *stream, const struct data_record *record)
{
	(void)stream;
	(void)record;
	return NULL;
}
