/*
 * fastread list: a line for each file, printed as soon as that is read. It looks up no symbols.
 */
#include "fastread/commands.h"

#include "base/text/escape.h"
#include "base/time/clock.h"
#include "fastread/input/dates.h"
#include "fastread/input/stream.h"
#include "fastread/input/thread_names.h"
#include "fastread/list/top_process.h"

#include <inttypes.h>

#define DATE_COLUMN 21
#define PROCESS_COLUMN 31

struct list {
	struct failures failures;
	struct stream stream;
	struct tasks tasks;
	struct top_process top;
	uint64_t waits; /* among the file's selected samples */
	bool as_json;
	struct json json, files;
	struct buf scratch;
	uint64_t lines;
};

static void pad(struct buf *out, size_t start, size_t width)
{
	buf_printf(out, "%*s", (int)max_u64(sub_or_zero(start + width, out->size), 1), "");
}

static void write_time(const struct stream *stream, uint64_t time_ns, struct buf *out)
{
	const size_t start = out->size;

	if (!time_ns)
		buf_printf(out, "-");
	else if (stream->has_dates)
		date_format(out, stream_date_ns(stream, time_ns), 0);
	else
		buf_printf(out, "%.3f s", (double)time_ns / NS_PER_S);
	pad(out, start, DATE_COLUMN);
}

static uint64_t samples_of(const struct process_count *process)
{
	return process->running ? process->running : process->waiting;
}

static void write_process(const struct list *list, struct buf *out)
{
	const struct process_count *top = top_process_find(&list->top);
	const size_t start = out->size;

	if (top) {
		const uint64_t among =
			top->running ? list->stream.coverage.file.counts.samples - list->waits : list->waits;

		buf_printf(out, "%3.0f%% ", 100.0 * (double)samples_of(top) / (double)max_u64(among, 1));
		escape_terminal(out, *top->name ? top->name : "?");
		buf_printf(out, " (%" PRIu32 ")", top->pid);
	} else {
		buf_printf(out, "   -");
	}
	pad(out, start, PROCESS_COLUMN);
}

/* perf's files may tell only of lost records, of any kind. */
static uint64_t lost_in(const struct read_stats *file)
{
	return max_u64(file->counts.lost_samples + file->counts.lost_tracking, file->lost_records);
}

static void write_line(struct list *list, struct buf *out)
{
	const struct read_stats *file = &list->stream.coverage.file;

	if (!list->lines)
		buf_printf(out, "%-*s%-*s%10s %8s  %-*s%s\n", DATE_COLUMN, "START", DATE_COLUMN, "END", "SAMPLES",
			   "LOST", PROCESS_COLUMN, "TOP PROCESS", "FILE");
	write_time(&list->stream, file->first_sample_ns, out);
	write_time(&list->stream, file->last_sample_ns, out);
	buf_printf(out, "%10" PRIu64 " %8" PRIu64 "  ", file->counts.samples, lost_in(file));
	write_process(list, out);
	escape_terminal(out, list->stream.inputs.current.name);
	buf_printf(out, "%s\n",
		   list->failures.in_current_input ? " (damaged)"
		   : file->unfinished_files	   ? " (unfinished)"
						   : "");
}

static void write_json_date(struct list *list, struct json *json, const char *key, uint64_t time_ns)
{
	buf_truncate(&list->scratch, 0);
	date_format_iso(&list->scratch, stream_date_ns(&list->stream, time_ns), 9);
	json_text(json, key, time_ns && list->stream.has_dates ? buf_text(&list->scratch) : NULL);
}

static void write_json_process(const struct process_count *top, struct json *parent)
{
	if (!top) {
		json_null(parent, "top_process");
		return;
	}

	struct json json = json_begin_object(parent, "top_process", JSON_ONE_LINE);
	json_u64(&json, "pid", top->pid);
	json_text(&json, "comm", *top->name ? top->name : NULL);
	json_u64(&json, "samples", samples_of(top));
	json_end(&json);
}

static void write_json(struct list *list)
{
	const struct read_stats *file = &list->stream.coverage.file;
	struct json json = json_begin_object(&list->files, NULL, JSON_ONE_LINE);

	json_text(&json, "file", list->stream.inputs.current.name);
	write_json_date(list, &json, "start", file->first_sample_ns);
	write_json_date(list, &json, "end", file->last_sample_ns);
	json_u64(&json, "first_ns", file->first_sample_ns);
	json_u64(&json, "last_ns", file->last_sample_ns);
	json_u64(&json, "samples", file->counts.samples);
	json_u64(&json, "lost_samples", file->counts.lost_samples);
	json_u64(&json, "lost_tracking", file->counts.lost_tracking);
	json_u64(&json, "lost_records", file->lost_records);
	write_json_process(top_process_find(&list->top), &json);
	json_bool(&json, "unfinished", file->unfinished_files);
	json_bool(&json, "damaged", list->failures.in_current_input);
	json_end(&json);
}

static void end_file(void *context)
{
	struct list *list = context;
	struct printer *printer = list->failures.printer;

	if (list->as_json)
		write_json(list);
	else
		write_line(list, &printer->out);
	list->lines++;
	list->waits = 0;
	top_process_free(&list->top);
	printer_flush(printer);
	if (list->scratch.failed)
		failures_no_memory(&list->failures);
	list->failures.is_fatal |= !printer_drain(printer);
}

/* Returns false if out of memory. */
static bool take_record(struct list *list, const struct data_record *record)
{
	struct stream *stream = &list->stream;

	if (thread_names_learn(&list->tasks, &stream->inputs.current, record) < 0)
		return false;
	if (record->header->type != PERF_RECORD_SAMPLE) {
		top_process_learn(&list->top, record);
		return true;
	}
	if (!stream_selects_record(stream))
		return true;

	const struct stream_event *event = stream_event(stream, record->event);
	list->waits += event && event->is_wait;
	return event && top_process_count(&list->top, &list->tasks, &record->sample, event->is_wait);
}

static void read_all(struct list *list)
{
	struct printer *printer = list->failures.printer;
	struct data_record record;

	if (list->as_json) {
		list->json = json_begin(&printer->out, JSON_ONE_LINE);
		list->files = json_begin_array(&list->json, "files", (struct json_spacing){ "\n", ",\n", "\n" });
	}
	while (stream_next(&list->stream, &record)) {
		if (!take_record(list, &record))
			failures_no_memory(&list->failures);
	}
	if (list->as_json) {
		json_end(&list->files);
		json_end(&list->json);
		buf_append(&printer->out, "\n", 1);
	}
}

enum exit_status list_run(const struct read_options *options, struct printer *printer)
{
	struct list list = { .failures.printer = printer, .as_json = options->json };
	const struct stream_config config = { .selection = &options->selection,
					      .pack_use = PACK_USE_RECORDINGS,
					      .states_extent = true,
					      .looks_back = true,
					      .ignores_switches = true,
					      .on_file_end = end_file,
					      .context = &list };

	if (stream_open(&list.stream, &config, &list.failures) &&
	    tasks_init(&list.tasks, printer_notifier(printer)) < 0)
		failures_no_memory(&list.failures);
	if (!list.failures.is_fatal)
		read_all(&list);
	top_process_free(&list.top);
	tasks_free(&list.tasks);
	buf_free(&list.scratch);
	stream_close(&list.stream);
	return EXIT_SOUND;
}
