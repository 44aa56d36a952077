#include "fastread/commands.h"

#include "base/text/units.h"
#include "fastread/input/symbols.h"
#include "fastread/trace/records.h"
#include "fastread/trace/summary_output.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <strings.h>

#define HOW_TO_RECORD "record with `fastrec -e 'raw_syscalls:*'`"

static int read_time_form(const char *text, bool *shows_dates, struct error *err)
{
	char word[16] = "", more;

	if (sscanf(text, " %15s %c", word, &more) == 1) {
		*shows_dates = strcasecmp(word, "date") == 0 || strcasecmp(word, "dates") == 0;
		if (*shows_dates || strcasecmp(word, "seconds") == 0)
			return 0;
	}
	return error_set_kind(err, ERROR_USAGE, -EINVAL,
			      "--time takes date or seconds, not '%s'; for a window, use --since and --until", text);
}

static int read_view(const struct read_options *options, struct trace_view *view, struct error *err)
{
	struct error cause;

	*view = (struct trace_view){ .is_summary = options->summary,
				     .only_calls = options->summary || options->min_duration,
				     .shows_dates = options->selection.since || options->selection.until };
	if (options->json && !options->summary)
		return error_set_kind(err, ERROR_USAGE, -EINVAL, "trace has JSON only for --summary; add that option");
	if (options->min_duration && units_parse_time(options->min_duration, 0, &view->least_ns, &cause) < 0)
		return error_set_kind(err, ERROR_USAGE, -EINVAL, "--min-duration: %s", cause.text);
	return options->time_form ? read_time_form(options->time_form, &view->shows_dates, err) : 0;
}

/* Fails, fatally, if the inputs so far lack the events that the view needs. */
static void require_calls(struct trace *trace)
{
	const struct styles *styles = &trace->styles;
	const char *lack = NULL;
	struct error err;

	if (!styles->has_syscalls)
		lack = "no system calls were recorded; " HOW_TO_RECORD;
	else if (!styles->has_entries && !styles->has_exits)
		lack = "--event leaves out all system calls; name one of their events too";
	else if (trace->view.least_ns && (!styles->has_entries || !styles->has_exits))
		lack = "a duration needs both the entry and the exit of a system call; " HOW_TO_RECORD;
	if (!lack || !trace->view.only_calls || trace->failures.first.code)
		return;
	error_set(&err, -ENODATA, "%s", lack);
	failures_add_fatal(&trace->failures, &err);
}

static bool shows_kernel_symbols(const struct data_info *info)
{
	for (uint32_t i = 0; i < info->event_count; i++) {
		const struct perf_event_attr *attr = &info->events[i]->attr;
		const bool is_dummy = is_software_event(attr, PERF_COUNT_SW_DUMMY);
		const bool has_no_location = attr->type == PERF_TYPE_TRACEPOINT ||
					     (attr->type == PERF_TYPE_SOFTWARE && attr->config >= PERF_COUNT_SW_DUMMY);

		if (!is_dummy && !attr->exclude_kernel &&
		    (!has_no_location || (attr->sample_type & PERF_SAMPLE_CALLCHAIN)))
			return true;
	}
	return false;
}

/* The input has run out for now: show all that is known. */
static int on_wait(void *context)
{
	struct trace *trace = context;
	const struct data_info *info = trace->stream.inputs.current.info;
	const uint64_t now_ns = clock_now_ns(CLOCK_MONOTONIC);

	/* Nobody should wait for calls that cannot come. */
	if (trace->styles.surveyed_events && !inputs_has_next(&trace->stream.inputs))
		require_calls(trace);
	if (trace->view.is_summary)
		return -1;
	/* A plain trace is not delayed for the sake of its durations. */
	if (!trace->view.least_ns)
		backlog_confirm(&trace->text.backlog);

	const int call_ms = syscalls_announce(&trace->syscalls, trace->view.least_ns, now_ns);
	const int frames_ms = backlog_drain_live(&trace->text.backlog, now_ns);
	printer_flush(trace->failures.printer);
	if (!trace->has_waited && info->event_count) {
		trace->has_waited = true;
		if (shows_kernel_symbols(info))
			resolver_preload_kernel(trace->text.resolver);
	}
	return call_ms < 0 || (frames_ms >= 0 && frames_ms < call_ms) ? frames_ms : call_ms;
}

static void on_break(void *context)
{
	records_break_off(context);
}

static void on_file_end(void *context)
{
	struct trace *trace = context;

	styles_survey(&trace->styles);
	styles_end_input(&trace->styles);
}

static bool is_out_of_memory(const struct trace *trace)
{
	return trace->names.texts.failed || trace->syscalls.failed || trace->gaps.cpus.failed ||
	       summary_has_failed(&trace->summary);
}

static void read_all(struct trace *trace)
{
	struct data_record record;

	while (backlog_drain(&trace->text.backlog) &&
	       symbols_next_record(trace->text.resolver, &trace->stream, &record)) {
		records_take(trace, &record);
		if (UNLIKELY(is_out_of_memory(trace)))
			failures_no_memory(&trace->failures);
	}
	records_break_off(trace);
	backlog_drain(&trace->text.backlog);
}

static void conclude(struct trace *trace, bool as_json)
{
	const struct read_stats *total = &trace->stream.coverage.total;
	struct printer *printer = trace->failures.printer;

	if (total->files)
		require_calls(trace);
	if (trace->steps_back)
		printer_warn(printer, "%" PRIu64 " event%s came too late to be shown in order%s", trace->steps_back,
			     plural(trace->steps_back),
			     trace->stream.coverage.overlapping_files ? "; name the files from the oldest to the newest"
								      : "");
	if (trace->summary.left_out && trace->stream.coverage.lacks_start && total->skipped_files)
		printer_warn(printer,
			     "%" PRIu64 " call%s of unknown duration may have begun in an earlier file; "
			     "to have that read, give an earlier --since",
			     trace->summary.left_out, plural(trace->summary.left_out));
	if (trace->view.only_calls && trace->has_sampled_calls)
		printer_warn(printer, "only a sample of the system calls was recorded; for all, leave out -c and -F");
	if (trace->view.shows_dates && trace->lacks_dates && !trace->view.is_summary)
		printer_warn(printer, "an input has no dates, so its times are seconds; give perf record -k mono");
	if (summary_has_failed(&trace->summary))
		failures_no_memory(&trace->failures);
	if (trace->view.is_summary && !trace->failures.is_fatal)
		(as_json ? summary_write_json : summary_write_table)(&trace->summary, total, &printer->out);
}

/* A failure is fatal, so that nothing is read. */
static void open_trace(struct trace *trace, const struct read_options *options)
{
	const struct stream_config config = { .selection = &options->selection,
					      .states_extent = options->summary,
					      .ignores_switches = true,
					      .on_wait = on_wait,
					      .on_break = on_break,
					      .on_file_end = on_file_end,
					      .context = trace };
	struct text *text = &trace->text;

	if (stream_open(&trace->stream, &config, &trace->failures))
		text->resolver = symbols_open(options, &trace->failures);
	if (text->resolver) {
		text->tracepoints = tracepoints_create(text->resolver);
		if (!text->tracepoints)
			failures_no_memory(&trace->failures);
	}
	backlog_init(&text->backlog, trace->failures.printer, text->resolver);
	syscalls_init(&trace->syscalls, &(struct syscalls_config){ records_take_call, trace, options->summary });
	trace->styles =
		(struct styles){ .stream = &trace->stream, .tracepoints = text->tracepoints, .names = &trace->names };
	trace->summary.least_ns = trace->view.least_ns;
}

static void close_trace(struct trace *trace)
{
	backlog_free(&trace->text.backlog);
	summary_free(&trace->summary);
	styles_end_input(&trace->styles);
	tracepoints_destroy(trace->text.tracepoints);
	resolver_destroy(trace->text.resolver);
	syscall_names_free(&trace->names);
	stream_close(&trace->stream);
}

enum exit_status trace_run(const struct read_options *options, struct printer *printer)
{
	struct trace trace = { .failures.printer = printer };
	struct error err;

	if (read_view(options, &trace.view, &err) < 0) {
		failures_add_fatal(&trace.failures, &err);
		return EXIT_USAGE;
	}
	open_trace(&trace, options);
	read_all(&trace);
	conclude(&trace, options->json);
	close_trace(&trace);
	return EXIT_SOUND;
}
