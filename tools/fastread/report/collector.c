#include "fastread/report/collector.h"

#include "base/text/units.h"
#include "fastread/input/counters.h"
#include "fastread/input/symbols.h"
#include "fastread/report/stack_advice.h"

#include <inttypes.h>

static void on_break(void *context)
{
	struct collector *collector = context;

	dictionary_free(&collector->counters);
	samples_flush(&collector->samples);
}

static void on_file_end(void *context)
{
	struct collector *collector = context;

	if (!collector->on_file_end)
		return;
	samples_flush(&collector->samples);
	if (!profile_has_failed(&collector->profile))
		collector->on_file_end(collector->context);
}

static void describe_event(struct profile_event *event, const char *name, const struct perf_event_attr *attr)
{
	const bool is_software = attr->type == PERF_TYPE_SOFTWARE;

	event->name = name;
	event->is_wait = is_software && attr->config == PERF_COUNT_SW_BPF_OUTPUT && strcmp(name, "offcpu-time") == 0;
	event->counts_ns =
		event->is_wait ||
		(is_software && (attr->config == PERF_COUNT_SW_CPU_CLOCK || attr->config == PERF_COUNT_SW_TASK_CLOCK));
}

static void count(struct collector *collector, const struct data_record *record, const struct data_event *recorded,
		  uint64_t period)
{
	struct stream *stream = collector->current;
	const struct stream_event *known = stream_event(stream, recorded);
	uint64_t time_ns = record->sample.time_ns;

	if (!known || !stream_selects(stream, record, known, &time_ns, &period))
		return;

	struct profile_event *event = profile_add_event(&collector->profile, collector->first_event + known->index);
	if (!event)
		return;
	if (UNLIKELY(!event->name)) {
		describe_event(event, known->name, &recorded->attr);
		event->is_baseline = stream == &collector->baseline;
	}

	const struct placed_sample sample = {
		.record = record,
		.event = collector->first_event + known->index,
		.period = period,
		.time_ns = stream_date_ns(stream, time_ns),
		.cgroup = collector->profile.details & DETAIL_CGROUP ? stream_cgroup(stream, record) : NULL,
	};
	collector->profile.lacks_dates |= !stream->has_dates;
	samples_add(&collector->samples, &sample);
}

static void add_sample(struct collector *collector, const struct data_record *record)
{
	if (LIKELY(!reads_counters(record))) {
		count(collector, record, record->event, period_of(record));
		return;
	}

	struct counter_walk walk = { .record = record };
	while (counter_next(&walk, &collector->counters, collector->current))
		count(collector, record, walk.event, walk.moved_by);
}

static void learn(struct collector *collector, const struct data_record *record)
{
	const uint32_t type = record->header->type;

	samples_learn(&collector->samples, record);
	if (type == PERF_RECORD_LOST || type == PERF_RECORD_LOST_SAMPLES)
		profile_mark_loss(&collector->profile, stream_date_ns(collector->current, record->sample.time_ns));
}

static void read_stream(struct collector *collector, struct stream *stream)
{
	struct data_record record;

	collector->current = stream;
	while (stream_next(stream, &record)) {
		resolver_learn(collector->resolver, &stream->inputs.current, &record);
		if (LIKELY(record.header->type == PERF_RECORD_SAMPLE))
			add_sample(collector, &record);
		else
			learn(collector, &record);
		if (UNLIKELY(profile_has_failed(&collector->profile) || resolver_has_failed(collector->resolver)))
			failures_no_memory(&collector->failures);
	}
	on_break(collector);
	if (profile_has_failed(&collector->profile))
		failures_no_memory(&collector->failures);
}

static bool open_stream(struct collector *collector, struct stream *stream, const struct selection *selection)
{
	const struct stream_config config = { .selection = selection,
					      .states_extent = collector->states_extent,
					      .names_cgroups = collector->profile.details & DETAIL_CGROUP,
					      .on_break = on_break,
					      .on_file_end = on_file_end,
					      .context = collector };

	return stream_open(stream, &config, &collector->failures);
}

bool collector_read(struct collector *collector, const struct read_options *options, struct printer *printer)
{
	const bool compares = options->baseline.inputs.count;

	collector->failures.printer = printer;
	if ((compares && !open_stream(collector, &collector->baseline, &options->baseline)) ||
	    !open_stream(collector, &collector->stream, &options->selection))
		return false;
	collector->resolver = symbols_open(options, &collector->failures);
	collector->samples.profile = &collector->profile;
	collector->samples.resolver = collector->resolver;
	if (compares) {
		read_stream(collector, &collector->baseline);
		collector->first_event = collector->baseline.events.count;
		/* The resolver tells recordings apart by their numbers. */
		collector->stream.inputs.current.number = collector->baseline.inputs.current.number;
	}
	read_stream(collector, &collector->stream);
	return !collector->failures.is_fatal && collector->stream.coverage.total.files &&
	       (!compares || collector->baseline.coverage.total.files);
}

void collector_free(struct collector *collector)
{
	profile_clear(&collector->profile);
	resolver_destroy(collector->resolver);
	stream_close(&collector->stream);
	stream_close(&collector->baseline);
}

void collector_warn_of_gaps(const struct collector *collector)
{
	struct printer *printer = collector->failures.printer;
	struct tally total = collector->stream.coverage.total;
	struct buf loss = { 0 };

	tally_add(&total, &collector->baseline.coverage.total);
	if (tally_has_loss(&total)) {
		tally_describe_loss(&total, &loss);
		printer_warn(printer, "the recording lost %s", buf_text(&loss));
		buf_free(&loss);
	}
	if (total.counts.throttled)
		printer_warn(printer, "the kernel throttled sampling %" PRIu64 " time%s", total.counts.throttled,
			     plural(total.counts.throttled));
	stack_advice_give(collector->resolver, &total, printer);
}

static bool drain(void *printer)
{
	return printer_drain(printer);
}

struct profile_output collector_output(struct printer *printer)
{
	return (struct profile_output){ &printer->out, drain, printer };
}
