/*
 * fastread report: feeds the stream to a profile, and prints that in the chosen format.
 */
#include "fastread/commands.h"

#include "base/text/units.h"
#include "fastread/input/counters.h"
#include "fastread/input/symbols.h"
#include "fastread/report/preface.h"
#include "fastread/report/report_json.h"
#include "fastread/report/stack_advice.h"
#include "profile/folded.h"
#include "profile/table.h"

#include <inttypes.h>
#include <stdlib.h>

struct report {
	struct failures failures;
	struct stream stream;
	struct dictionary counters; /* for counter_next() */
	struct profile profile;
};

static void on_break(void *context)
{
	struct report *report = context;

	dictionary_free(&report->counters);
	profile_break(&report->profile);
}

static void count(struct report *report, const struct data_record *record, const struct data_event *recorded,
		  uint64_t period)
{
	const struct stream_event *event = stream_event(&report->stream, recorded);

	if (event)
		profile_add_sample(&report->profile, record, event->index, event->name, period);
}

static void add_sample(struct report *report, const struct data_record *record)
{
	if (LIKELY(!reads_counters(record))) {
		count(report, record, record->event, period_of(record));
		return;
	}

	struct counter_walk walk = { .record = record };
	while (counter_next(&walk, &report->counters, &report->stream))
		count(report, record, walk.event, walk.moved_by);
}

static void read_all(struct report *report)
{
	struct profile *profile = &report->profile;
	struct data_record record;

	while (stream_next(&report->stream, &record)) {
		resolver_learn(profile->resolver, &report->stream.inputs.current, &record);
		if (LIKELY(record.header->type == PERF_RECORD_SAMPLE))
			add_sample(report, &record);
		else
			profile_learn(profile, &record);
		if (UNLIKELY(profile->failed || resolver_has_failed(profile->resolver)))
			failures_no_memory(&report->failures);
	}
}

static bool drain(void *printer)
{
	return printer_drain(printer);
}

/* Folded stacks have no place for a preface, so what it would say becomes warnings. */
static void warn_of_gaps(const struct report *report, struct printer *printer)
{
	const struct tally *total = &report->stream.coverage.total;
	struct buf loss = { 0 };

	if (tally_has_loss(total)) {
		tally_describe_loss(total, &loss);
		printer_warn(printer, "the recording lost %s", buf_text(&loss));
		buf_free(&loss);
	}
	if (total->counts.throttled)
		printer_warn(printer, "the kernel throttled sampling %" PRIu64 " time%s", total->counts.throttled,
			     plural(total->counts.throttled));
	stack_advice_give(report->profile.resolver, total, printer);
}

static void print_folded(struct report *report, struct printer *printer)
{
	warn_of_gaps(report, printer);
	if (folded_write(&report->profile, &(struct profile_output){ &printer->out, drain, printer }) < 0)
		printer_no_memory(printer);
}

static void print_rows(struct report *report, bool as_json, struct printer *printer)
{
	const struct tally *total = &report->stream.coverage.total;
	struct profile *profile = &report->profile;
	struct entry **rows = rows_sorted(profile);
	const struct dso **dsos = profile_unresolved_dsos(profile);

	if (!rows || !dsos) {
		printer_no_memory(printer);
	} else if (as_json) {
		report_json_write(profile, rows, dsos, total, printer);
	} else {
		preface_write_counts(total, &printer->out);
		preface_write_unresolved(profile, dsos, &printer->out);
		table_write(profile, rows, &(struct profile_output){ &printer->out, drain, printer });
	}
	free(rows);
	free(dsos);
}

enum exit_status report_run(const struct read_options *options, struct printer *printer)
{
	struct report report = { .failures.printer = printer,
				 .profile.by_stack = options->folded,
				 .profile.with_inlined = options->inlined };
	const struct stream_config config = { .paths = options->inputs,
					      .path_count = options->input_count,
					      .states_extent = !options->folded,
					      .on_break = on_break,
					      .context = &report };
	struct error err;

	if (sort_keys_parse(&report.profile.keys, options->sort ? options->sort : "comm,dso,sym", &err) < 0) {
		printer_error(printer, "%s", err.text);
		return EXIT_USAGE;
	}
	if (stream_open(&report.stream, &config, &report.failures))
		report.profile.resolver = symbols_open(options, &report.failures);
	read_all(&report);
	if (!report.failures.is_fatal && report.stream.coverage.total.files) {
		if (options->folded)
			print_folded(&report, printer);
		else
			print_rows(&report, options->json, printer);
	}
	profile_free(&report.profile);
	resolver_destroy(report.profile.resolver);
	dictionary_free(&report.counters);
	stream_close(&report.stream);
	return EXIT_SOUND;
}
