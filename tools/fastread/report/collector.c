#include "fastread/report/collector.h"

#include "base/text/units.h"
#include "fastread/input/counters.h"
#include "fastread/input/symbols.h"
#include "fastread/report/stack_advice.h"

#include <inttypes.h>

static bool has_failed(const struct collector *collector)
{
	return profile_has_failed(&collector->profile) || resolver_has_failed(collector->resolver);
}

static void flush(struct collector *collector)
{
	struct profile *profile = &collector->profile;

	samples_flush(&collector->samples);
	for (size_t i = 0; i < profile->event_count; i++) {
		if (!profile->events[i].samples)
			profile->events[i] = (struct profile_event){ 0 };
	}
}

static void on_break(void *context)
{
	struct collector *collector = context;

	samples_flush(&collector->samples);
	collector->covered_until_ns = collector->first_sample_ns = 0;
}

static struct profile_side *side_of(struct collector *collector)
{
	return collector->current == &collector->baseline ? &collector->profile.baseline : &collector->profile.side;
}

/* A ring that overwrites keeps only the end of a command. */
static bool samples_from_exec(const struct perf_event_attr *attr)
{
	return attr->enable_on_exec && !attr->write_backward && !is_software_event(attr, PERF_COUNT_SW_DUMMY);
}

/* Adds the time that the current input covers to its side. */
static void measure_input(struct collector *collector)
{
	const struct stream *stream = collector->current;
	const struct data_info *info = stream->inputs.current.info;
	const struct read_stats *file = &stream->coverage.file;
	const struct time_window window = stream_window(stream);
	uint64_t start_ns = collector->covered_until_ns ? collector->covered_until_ns : file->oldest_ns;
	bool has_command = false, starts_at_exec = false;

	for (uint32_t i = 0; i < info->event_count; i++) {
		has_command |= info->events[i]->attr.enable_on_exec;
		starts_at_exec |= samples_from_exec(&info->events[i]->attr);
	}
	/* With -D or --overwrite, a command has records from before the time that its samples cover. */
	if (has_command && !starts_at_exec)
		start_ns = max_u64(start_ns, collector->first_sample_ns ? collector->first_sample_ns : file->newest_ns);
	collector->follows_no_command |= !starts_at_exec;
	collector->stretches += !collector->covered_until_ns;
	side_of(collector)->span_ns +=
		sub_or_zero(min_u64(file->newest_ns, window.until_ns), max_u64(start_ns, window.since_ns));
	collector->covered_until_ns = max_u64(collector->covered_until_ns, file->newest_ns);
}

static void on_file_end(void *context)
{
	struct collector *collector = context;

	if (collector->current->inputs.current.info)
		measure_input(collector);
	if (!collector->on_file_end)
		return;
	flush(collector);
	if (!has_failed(collector))
		collector->on_file_end(collector->context);
}

static bool is_switch_event(const char *name, const struct perf_event_attr *attr)
{
	static const char prefix[] = "sched:sched_switch";

	return attr->type == PERF_TYPE_TRACEPOINT && strncmp(name, prefix, strlen(prefix)) == 0 &&
	       strchr(":/", name[strlen(prefix)]);
}

static NEVER_INLINE void describe_event(struct profile_event *event, const struct stream_event *known,
					const struct perf_event_attr *attr)
{
	event->name = known->name;
	event->type = attr->type;
	event->config = attr->config;
	event->has_callers = attr->sample_type & PERF_SAMPLE_CALLCHAIN;
	event->is_switch = is_switch_event(known->name, attr);
	/* With PERF_SAMPLE_PERIOD, the kernel ignores a tracepoint's fixed period. */
	event->is_thinned = attr->freq || (attr->sample_period > 1 && !(attr->type == PERF_TYPE_TRACEPOINT &&
									(attr->sample_type & PERF_SAMPLE_PERIOD)));
	event->is_wait = known->is_wait;
	event->counts_ns = event->is_wait || is_software_event(attr, PERF_COUNT_SW_CPU_CLOCK) ||
			   is_software_event(attr, PERF_COUNT_SW_TASK_CLOCK);
}

static NEVER_INLINE const struct switch_setting *switch_setting(struct collector *collector, uint64_t time_ns)
{
	const struct stream *stream = collector->current;
	const struct data_info *info = stream->inputs.current.info;
	const struct time_window window = stream_window(stream);
	struct switch_setting *setting = &collector->setting;

	if (collector->setting_input != stream->inputs.current.number) {
		struct data_cursor cpus = data_info_feature(info, FEATURE_NRCPUS);
		uint64_t most_ids = 0;

		collector->setting_input = stream->inputs.current.number;
		setting->asks_for_records = false;
		for (uint32_t i = 0; i < info->event_count; i++) {
			if (!info->events[i]->attr.context_switch)
				continue;
			setting->asks_for_records = true;
			most_ids = max_u64(most_ids, info->events[i]->stored_ids.size / 8);
		}
		cursor_u32(&cpus); /* those that the machine has room for; those online follow */
		setting->lacks_cpus = most_ids < cursor_u32(&cpus);
	}
	setting->since_ns = window.since_ns;
	setting->until_ns = window.until_ns;
	setting->date_offset_ns = stream_date_ns(stream, time_ns) - time_ns;
	return setting;
}

static ALWAYS_INLINE void count(void *context, const struct data_record *record, const struct data_event *recorded,
				uint64_t period)
{
	struct collector *collector = context;
	struct stream *stream = collector->current;
	const struct stream_event *known = stream_event(stream, recorded);
	struct profile_event *event =
		known ? profile_add_event(&collector->profile, collector->first_event + known->index) : NULL;
	uint64_t time_ns = record->sample.time_ns;

	if (!event)
		return;
	if (UNLIKELY(!event->name)) {
		describe_event(event, known, &recorded->attr);
		event->is_baseline = stream == &collector->baseline;
	}
	if (UNLIKELY(!collector->first_sample_ns))
		collector->first_sample_ns = sub_or_zero(time_ns, event->is_wait && !event->is_switch ? period : 0);
	/* A wait that begins before the window may reach into it. */
	if (UNLIKELY(event->is_switch) ? !stream_selects_event(stream, known) || !stream_selects_task(stream, record)
				       : !stream_selects(stream, record, known, &time_ns, &period)) {
		samples_skip(&collector->samples, record);
		return;
	}

	const struct placed_sample sample = {
		.record = record,
		.event = collector->first_event + known->index,
		.period = period,
		.time_ns = stream_date_ns(stream, time_ns),
		.cgroup = collector->profile.details & DETAIL_CGROUP ? stream_cgroup(stream, record) : NULL,
	};
	if (UNLIKELY(!stream->has_dates))
		collector->profile.lacks_dates = side_of(collector)->lacks_dates = true;
	if (UNLIKELY(event->is_switch))
		samples_add_switch(&collector->samples, &sample, switch_setting(collector, time_ns));
	else
		samples_add(&collector->samples, &sample);
}

static NEVER_INLINE void learn(struct collector *collector, const struct data_record *record)
{
	const uint32_t type = record->header->type;

	samples_learn(&collector->samples, record);
	if ((type != PERF_RECORD_LOST && type != PERF_RECORD_LOST_SAMPLES) ||
	    !stream_selects_record(collector->current))
		return;

	/* A loss is recorded afterwards, which may be past the window. */
	const uint64_t time_ns =
		min_u64(record->sample.time_ns, sub_or_zero(stream_window(collector->current).until_ns, 1));
	profile_mark_loss(&collector->profile, stream_date_ns(collector->current, time_ns));
}

static void read_stream(struct collector *collector, struct stream *stream)
{
	const struct selection *selection = stream->config.selection;
	const struct read_stats *total = &stream->coverage.total;
	struct data_record record;

	collector->current = stream;
	collector->setting_input = collector->stretches = 0;
	collector->follows_no_command = false;
	for (uint32_t records = 0; symbols_next_record(collector->resolver, stream, &record); records++) {
		if (UNLIKELY(record.header->type != PERF_RECORD_SAMPLE))
			learn(collector, &record);
		else
			counters_split(stream, &record, count, collector);
		if (UNLIKELY(records % RECORDS_PER_CHECK == 0) && profile_has_failed(&collector->profile))
			failures_no_memory(&collector->failures);
	}
	on_break(collector);
	flush(collector);
	side_of(collector)->is_whole_command = collector->stretches == 1 && !collector->follows_no_command &&
					       !selection->since && !selection->until && !total->earlier_files &&
					       !total->continued_runs && !total->unfinished_files && !total->cut_files;
	if (has_failed(collector))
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
	if (!collector->resolver)
		return false;
	collector->samples.profile = &collector->profile;
	collector->samples.resolver = collector->resolver;
	if (compares) {
		read_stream(collector, &collector->baseline);
		collector->first_event = collector->baseline.events.count;
		resolver_forget_tasks(collector->resolver);
	}
	read_stream(collector, &collector->stream);
	if (options->per_second)
		collector->profile.baseline.is_whole_command = collector->profile.side.is_whole_command = false;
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

static const char *remedy_for_switches(const struct samples *samples)
{
	if (samples->has_thinned_switches)
		return "with --switch-events and without -F";
	return samples->has_partial_switches ? "all CPUs" : "with --switch-events too";
}

void collector_warn_of_switches(const struct collector *collector)
{
	const uint64_t count = collector->samples.untimed_switches, cut = collector->samples.cut_switches;

	if (cut)
		printer_warn(collector->failures.printer,
			     "records are missing, so %" PRIu64 " wait%s of sched:sched_switch may have been longer "
			     "than shown; record with a larger --mmap-pages",
			     cut, plural(cut));
	if (count)
		printer_warn(collector->failures.printer,
			     "%" PRIu64 " sample%s of sched:sched_switch tell%s how often threads waited, not how "
			     "long; for times, record %s, or with --off-cpu",
			     count, plural(count), count == 1 ? "s" : "", remedy_for_switches(&collector->samples));
}

void collector_warn_of_gaps(const struct collector *collector)
{
	struct printer *printer = collector->failures.printer;
	struct read_stats total = collector->stream.coverage.total;

	read_stats_add(&total, &collector->baseline.coverage.total);
	read_stats_warn_of_loss(&total, printer);
	collector_warn_of_switches(collector);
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
