#include "fastread/input/stream.h"

#include "base/time/clock.h"

#define PROGRESS_RECORDS 4096

/* Places the window, unless that is done, and leaves out the inputs outside it. */
static void plan_inputs(struct stream *stream)
{
	struct window_plan *plan = &stream->selector.plan;

	if (plan->window.is_placed || stream->failures->is_fatal)
		return;
	plan_sources(plan, &stream->inputs.sources, stream->inputs.next, stream->failures);
	inputs_drop_skipped(&stream->inputs);
	stream->coverage.total.skipped_files = plan->skipped_files;
}

bool stream_open(struct stream *stream, const struct stream_config *config, struct failures *failures)
{
	const struct selection *selection = config->selection;
	const struct inputs_config inputs = { .selection = selection,
					      .pack_use = config->pack_use,
					      .looks_back = config->looks_back || selection->since || selection->until,
					      .keeps_files = config->keeps_files };
	const struct filter *filter = &stream->selector.filter;
	struct error err;

	*stream = (struct stream){ .failures = failures, .config = *config };
	selector_init(&stream->selector, selection, config->names_cgroups, failures);
	if (failures->is_fatal)
		return false;
	stream->selector.plan.ignores_switches = config->ignores_switches;
	stream->sorts = !config->as_stored || filter->follows_names || filter->follows_cgroups;
	if (inputs_init(&stream->inputs, &inputs, failures, &err) < 0)
		failures_add_fatal(failures, &err);
	else if (stream->sorts && reorder_init(&stream->reorder) < 0)
		failures_no_memory(failures);
	plan_inputs(stream);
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
	dictionary_free(&stream->counter_values);
	selector_free(&stream->selector);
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
	const struct pack *last_pack = stream->inputs.last_pack;
	struct error err;

	stream->coverage.file = (struct read_stats){ 0 };
	stream->failures->in_current_input = stream->input_ended = false;
	stream->has_samples = stream->has_stopped = false;
	stream->stop_ns = TIME_NEVER;
	stream->admission = ADMISSION_PENDING;
	selector_begin_input(&stream->selector);
	events_begin_input(&stream->events);
	if (inputs_open_next(&stream->inputs, &err) < 0)
		failures_add(stream->failures, &err);
	else if (stream->inputs.reader)
		data_reader_set_wait_hook(stream->inputs.reader,
					  (struct wait_hook){ stream->config.on_wait, stream->config.context });
	if (stream->inputs.last_pack != last_pack)
		plan_inputs(stream);
}

/* Returns false if the input is left out. */
static bool admit(struct stream *stream)
{
	stream->admission = coverage_admit(&stream->coverage, &stream->inputs, stream->failures);
	if (stream->admission == ADMISSION_AFTER_BREAK) {
		if (stream->config.on_break)
			stream->config.on_break(stream->config.context);
		cgroups_restart(&stream->selector.filter.cgroups);
		dictionary_free(&stream->counter_values);
	}
	selector_read_clock(&stream->selector, stream->inputs.current.info);
	stream->has_dates = stream->selector.clock.has_dates;
	return stream->admission != ADMISSION_LEFT_OUT;
}

/* By its first sample, a pipe has told of its clock and its events. Returns false if the input cannot be used. */
static bool begin_samples(struct stream *stream, const struct data_record *sample)
{
	struct selector *selector = &stream->selector;

	stream->has_samples = true;
	if (!selector_begin_samples(selector, &stream->inputs.source, stream->inputs.current.info,
				    sample->sample.time_ns)) {
		stream->admission = ADMISSION_LEFT_OUT;
		return false;
	}
	stream->has_dates = selector->clock.has_dates;
	if (!stream->config.reads_whole_files)
		stream->stop_ns = selector_stop_ns(selector, stream->inputs.current.info);
	if (!inputs_has_next(&stream->inputs))
		selector_check_events(selector, &stream->events);
	return !stream->failures->is_fatal;
}

static void end_input(struct stream *stream)
{
	if (stream->admission != ADMISSION_LEFT_OUT) {
		coverage_end_input(&stream->coverage, &stream->inputs,
				   stream->selector.narrows ? &stream->selector.selected : NULL, stream->has_stopped,
				   stream->failures);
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
	if (out->header->type == PERF_RECORD_SAMPLE) {
		struct stream_event *event = stream_event(stream, out->event);

		if (!event || (UNLIKELY(!stream->has_samples) && !begin_samples(stream, out)))
			return false;
		if (UNLIKELY(out->sample.time_ns >= stream->stop_ns) && stream->stop_ns != TIME_NEVER) {
			coverage->file.newest_ns = out->sample.time_ns;
			stream->has_stopped = true;
			return false;
		}
		event->samples += !stream->selector.narrows;
	}
	read_stats_record(&coverage->file, out);
	if (UNLIKELY(coverage->file.records % PROGRESS_RECORDS == 1))
		printer_progress(stream->failures->printer, coverage->total.records + coverage->file.records,
				 inputs_bytes_read(&stream->inputs), stream->inputs.total_bytes);
	return true;
}

static bool needs_sorting(const struct stream *stream, const struct data_record *record)
{
	const bool is_in_order = stream->inputs.current.info->by_fastrec;

	if (record->event)
		return stream->sorts && !is_in_order && record->sample.time_ns;
	return !stream->config.as_stored ||
	       (stream->sorts && !is_in_order && record->header->type == RECORD_FINISHED_ROUND);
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
		rc = stream->sorts ? reorder_flush(reorder) : 0;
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

static void finish(struct stream *stream)
{
	coverage_finish(&stream->coverage, !stream->config.states_extent, stream->failures->printer);
	selector_check_events(&stream->selector, &stream->events);
	selector_finish(&stream->selector, &stream->coverage.total);
}

static bool next_in_order(struct stream *stream, struct data_record *out)
{
	while (LIKELY(!stream->failures->is_fatal)) {
		if (UNLIKELY(!stream->inputs.reader)) {
			if (!inputs_has_next(&stream->inputs)) {
				finish(stream);
				return false;
			}
			begin_input(stream);
			continue;
		}
		if (stream->sorts && reorder_take(&stream->reorder, stream->inputs.current.info, out))
			return true;
		if (UNLIKELY(stream->input_ended))
			end_input(stream);
		else if (advance(stream, out))
			return true;
	}
	return false;
}

bool stream_next(struct stream *stream, struct data_record *out)
{
	if (!next_in_order(stream, out))
		return false;
	if (LIKELY(!stream->selector.is_active) || !out->event)
		return true;
	selector_take(&stream->selector, &stream->inputs.current, &stream->events, out);
	return !stream->failures->is_fatal;
}

bool stream_selects(struct stream *stream, const struct data_record *record, const struct stream_event *event,
		    uint64_t *time_ns, uint64_t *period)
{
	return LIKELY(!stream->selector.narrows) ||
	       (stream_selects_task(stream, record) && stream_selects_event(stream, event) &&
		selector_clip(&stream->selector, event->is_wait, time_ns, period));
}

bool stream_selects_task(struct stream *stream, const struct data_record *record)
{
	return !record->event || stream->selector.takes_task;
}

bool stream_selects_event(struct stream *stream, const struct stream_event *event)
{
	return filter_takes_event(&stream->selector.filter, event);
}

struct time_window stream_window(const struct stream *stream)
{
	return stream->selector.window;
}

uint64_t stream_date_ns(const struct stream *stream, uint64_t time_ns)
{
	return time_ns ? time_ns + stream->selector.clock.offset_ns : 0;
}

const char *stream_cgroup(struct stream *stream, const struct data_record *record)
{
	return record->event ? stream->selector.filter.cgroup : NULL;
}
