#include "fastread/export/export_script.h"

#include "fastread/input/counters.h"
#include "fastread/input/symbols.h"
#include "fastread/report/stack_advice.h"
#include "fastread/trace/tracepoints.h"
#include "profile/export/script.h"

struct reading {
	struct failures failures;
	struct stream stream;
	struct script script;
	struct tracepoints *tracepoints;
	struct map64 formats; /* by an event's index in the current input */
	struct buf fields;
	uint64_t samples;
	const char *first_event, *other_event;
};

static void on_break(void *context)
{
	struct reading *reading = context;

	script_flush(&reading->script);
}

static void on_file_end(void *context)
{
	struct reading *reading = context;

	map64_free(&reading->formats);
}

/* Empty if the recording has no format that fits the sample. */
static const char *fields_of(struct reading *reading, const struct data_record *record)
{
	const size_t known = reading->formats.count;
	struct map64_slot *slot = map64_insert(&reading->formats, record->event->index);

	if (reading->formats.count > known)
		slot->pointer = tracepoints_format(reading->tracepoints, &reading->stream, record->event);
	buf_truncate(&reading->fields, 0);
	if (slot && slot->pointer && tracepoint_fits(slot->pointer, &record->sample))
		tracepoints_print(reading->tracepoints, slot->pointer, &record->sample, &reading->fields);
	if (!slot || reading->fields.failed)
		failures_no_memory(&reading->failures);
	return buf_text(&reading->fields);
}

static void add_sample(void *context, const struct data_record *record, const struct data_event *recorded,
		       uint64_t period)
{
	struct reading *reading = context;
	const struct stream_event *event = stream_event(&reading->stream, recorded);
	struct script_sample sample = { .record = record, .time_ns = record->sample.time_ns, .period = period };

	if (!event || !stream_selects(&reading->stream, record, event, &sample.time_ns, &sample.period))
		return;
	sample.event = event->name;
	if (recorded == record->event && recorded->attr.type == PERF_TYPE_TRACEPOINT)
		sample.fields = fields_of(reading, record);
	script_add(&reading->script, &sample);
	if (!reading->samples++)
		reading->first_event = event->name;
	else if (event->name != reading->first_event)
		reading->other_event = event->name;
}

static void read_all(struct reading *reading)
{
	struct script *script = &reading->script;
	struct data_record record;

	while (script->output.drain(script->output.context) &&
	       symbols_next_record(script->resolver, &reading->stream, &record)) {
		if (LIKELY(record.header->type == PERF_RECORD_SAMPLE))
			counters_split(&reading->stream, &record, add_sample, reading);
		else
			script_learn(script, &record);
	}
	script_flush(script);
}

static void warn(const struct reading *reading, struct printer *printer)
{
	const struct read_stats *total = &reading->stream.coverage.total;

	read_stats_warn_of_loss(total, printer);
	stack_advice_give(reading->script.resolver, total, printer);
	if (reading->other_event)
		printer_warn(
			printer,
			"the text has samples of %s and of %s, which viewers do not keep apart; choose one with -e",
			reading->first_event, reading->other_event);
}

bool export_script(const struct read_options *options, const struct profile_output *output, struct printer *printer,
		   uint64_t *samples)
{
	struct reading reading = { .failures.printer = printer,
				   .script = { .output = *output, .with_inlined = options->inlined } };
	const struct stream_config config = {
		.selection = &options->selection, .on_break = on_break, .on_file_end = on_file_end, .context = &reading
	};

	if (stream_open(&reading.stream, &config, &reading.failures))
		reading.script.resolver = symbols_open(options, &reading.failures);
	if (reading.script.resolver) {
		reading.tracepoints = tracepoints_create(reading.script.resolver);
		if (reading.tracepoints)
			read_all(&reading);
		else
			failures_no_memory(&reading.failures);
	}

	const bool has_result = !reading.failures.is_fatal && (reading.samples || reading.stream.coverage.total.files);
	if (has_result)
		warn(&reading, printer);
	*samples = reading.samples;
	script_free(&reading.script);
	tracepoints_destroy(reading.tracepoints);
	resolver_destroy(reading.script.resolver);
	map64_free(&reading.formats);
	buf_free(&reading.fields);
	stream_close(&reading.stream);
	return has_result;
}
