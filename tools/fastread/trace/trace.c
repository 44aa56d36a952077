#include "fastread/commands.h"

#include "base/text/escape.h"
#include "base/text/units.h"
#include "fastread/input/counters.h"
#include "fastread/input/symbols.h"
#include "fastread/trace/backlog.h"
#include "fastread/trace/style.h"
#include "fastread/trace/syscall_names.h"

#include <inttypes.h>
#include <stdlib.h>

#define SYSCALL_ARGUMENTS 6

struct trace {
	struct failures failures;
	struct stream stream;
	struct backlog backlog;
	struct buf *out; /* the backlog's text */
	struct resolver *resolver;
	struct tracepoints *tracepoints;
	struct syscalls syscalls;
	struct buf styles;		 /* for each event of the current input */
	struct dictionary syscall_names; /* by architecture and number */
	struct dictionary names;
	struct dictionary counters; /* for counter_next() */
	uint32_t architecture;
	uint64_t steps_back;
	bool is_live;
};

static const struct style *find_style(struct trace *trace, const struct data_event *event)
{
	const size_t needed = (event->index + 1) * sizeof(struct style);

	if (needed > trace->styles.size && !buf_extend(&trace->styles, needed - trace->styles.size))
		return NULL;

	struct style *style = (struct style *)(void *)trace->styles.data + event->index;
	if (style->kind != STYLE_UNDECIDED)
		return style;
	*style = style_of(trace->tracepoints, &trace->stream, event);
	trace->architecture = syscall_architecture(data_info_text(trace->stream.inputs.current.info, FEATURE_ARCH));
	if (style->kind == STYLE_PAYLOAD && event->attr.type == PERF_TYPE_TRACEPOINT)
		printer_warn(trace->failures.printer,
			     "%s has no usable format for tracepoint %" PRIu64 "; showing its bytes",
			     trace->stream.inputs.current.name, (uint64_t)event->attr.config);
	return style;
}

/* Ends the line, and puts the record's call chain, if it has one, below it. */
static void end_line(struct trace *trace, const struct data_record *record)
{
	const bool has_more = is_deferred(&record->sample);

	buf_append(trace->out, "\n", 1);
	if (record->sample.callchain_count || record->sample.stack_used)
		line_add_frames(trace->out, trace->resolver, record, has_more);
	if (has_more)
		backlog_await_frames(&trace->backlog, &record->sample);
}

static const char *name_syscall(struct trace *trace, int64_t number)
{
	const int64_t key[] = { trace->architecture, number };
	struct entry *entry = dictionary_add(&trace->syscall_names, key, sizeof(key));
	struct buf name = { 0 };

	if (entry && !entry->pointer) {
		syscall_add_name(&name, trace->architecture, number);
		entry->pointer = (void *)dictionary_text(&trace->names, buf_text(&name));
	}
	trace->out->failed |= !entry || name.failed || trace->names.failed;
	buf_free(&name);
	return entry ? entry->pointer : "";
}

static struct syscall_edge edge_of(struct trace *trace, const struct style *style, const struct data_record *record)
{
	struct syscall_edge edge = { style->family, actor_of(trace->resolver, record), record->sample.time_ns,
				     style->syscall };
	uint64_t number = UINT64_MAX;

	if (style->family == SYSCALL_NAMED)
		return edge;
	tracepoint_number(style->format, &record->sample, "id", 0, 1, &number);
	/* rt_sigreturn replaces the registers, so its exit has no number. */
	if (number != UINT64_MAX || style->kind == STYLE_SYSCALL_ENTRY)
		edge.name = name_syscall(trace, (int64_t)number);
	return edge;
}

static void add_arguments(struct trace *trace, const struct style *style, const struct sample *sample, struct buf *out)
{
	uint64_t value;

	if (style->family == SYSCALL_NAMED) {
		tracepoints_print(trace->tracepoints, style->format, sample, out);
		return;
	}
	for (size_t i = 0;
	     i < SYSCALL_ARGUMENTS && tracepoint_number(style->format, sample, "args", i, SYSCALL_ARGUMENTS, &value);
	     i++)
		buf_printf(out, "%s%#" PRIx64, i ? ", " : "", value);
}

static void print_entry(struct trace *trace, const struct style *style, const struct data_record *record)
{
	const struct syscall_edge entry = edge_of(trace, style, record);
	const bool returns = strcmp(entry.name, "exit") != 0 && strcmp(entry.name, "exit_group") != 0;

	if (style->has_exit && returns) {
		struct buf *arguments = syscalls_enter(&trace->syscalls, &entry);

		if (arguments)
			add_arguments(trace, style, &record->sample, arguments);
		return;
	}
	line_begin(trace->out, entry.time_ns, &entry.actor);
	escape_terminal(trace->out, entry.name);
	buf_append(trace->out, "(", 1);
	add_arguments(trace, style, &record->sample, trace->out);
	buf_append(trace->out, ")", 1);
	end_line(trace, record);
}

static void print_exit(struct trace *trace, const struct style *style, const struct data_record *record)
{
	const struct syscall_edge edge = edge_of(trace, style, record);
	uint64_t result = 0;

	tracepoint_number(style->format, &record->sample, "ret", 0, 1, &result);
	syscalls_exit(&trace->syscalls, &edge, (int64_t)result);
	end_line(trace, record);
}

static void add_touched(struct trace *trace, uint32_t pid, uint64_t address)
{
	struct task_mapping mapping;

	buf_printf(trace->out, " touched 0x%" PRIx64, address);
	if (!resolver_mapping(trace->resolver, pid, address, &mapping)) {
		buf_printf(trace->out, " in no known mapping");
		return;
	}

	/* The kernel gives an anonymous mapping its own address for an offset. */
	const bool is_file = mapping.path[0] == '/' && mapping.path[1] != '/';
	buf_printf(trace->out, " in ");
	escape_terminal(trace->out, mapping.path);
	buf_printf(trace->out, "+0x%" PRIx64, address - mapping.start + (is_file ? mapping.file_offset : 0));
}

static void add_fault(struct trace *trace, const struct style *style, const struct data_record *record)
{
	const struct sample *sample = &record->sample;
	bool has_address = record->event->attr.sample_type & PERF_SAMPLE_ADDR;
	uint64_t ip = sample->ip, address = sample->address;
	uint16_t mode = mode_of(record);

	if (style->format && tracepoint_number(style->format, sample, "ip", 0, 1, &ip)) {
		has_address = tracepoint_number(style->format, sample, "address", 0, 1, &address);
		mode = PERF_RECORD_MISC_CPUMODE_UNKNOWN;
	}

	const struct location location = resolver_locate(trace->resolver, mode, sample->pid, ip);
	line_add_location(trace->out, &location);
	if (has_address)
		add_touched(trace, sample->pid, address);
}

static void add_counter_sample(struct trace *trace, const struct data_record *record)
{
	const struct sample *sample = &record->sample;
	const struct location location = resolver_locate(trace->resolver, mode_of(record), sample->pid, sample->ip);

	line_add_location(trace->out, &location);
	if (sample->address)
		add_touched(trace, sample->pid, sample->address);
}

static void begin_line(struct trace *trace, const struct data_record *record)
{
	const struct actor actor = actor_of(trace->resolver, record);

	line_begin(trace->out, record->sample.time_ns ? record->sample.time_ns : trace->syscalls.now_ns, &actor);
}

static void print_event(struct trace *trace, enum style_kind kind, const struct style *style,
			const struct data_record *record)
{
	const struct stream_event *event = stream_event(&trace->stream, record->event);

	begin_line(trace, record);
	escape_terminal(trace->out, event ? event->name : "");
	buf_append(trace->out, ": ", 2);
	if (kind == STYLE_FIELDS)
		tracepoints_print(trace->tracepoints, style->format, &record->sample, trace->out);
	else if (kind == STYLE_PAYLOAD)
		line_add_payload(trace->out, record->sample.raw, record->sample.raw_size);
	else if (kind == STYLE_FAULT)
		add_fault(trace, style, record);
	else
		add_counter_sample(trace, record);
	end_line(trace, record);
}

static void print_sample(struct trace *trace, const struct data_record *record)
{
	const struct style *style = find_style(trace, record->event);

	if (!style)
		failures_no_memory(&trace->failures);
	else if (style->format && !tracepoint_fits(style->format, &record->sample))
		print_event(trace, STYLE_PAYLOAD, style, record);
	else if (style->kind == STYLE_SYSCALL_ENTRY)
		print_entry(trace, style, record);
	else if (style->kind == STYLE_SYSCALL_EXIT)
		print_exit(trace, style, record);
	else
		print_event(trace, style->kind, style, record);
}

/* The other members of a group that its leader samples for. */
static void print_members(struct trace *trace, const struct data_record *record)
{
	struct counter_walk walk = { .record = record };
	struct data_record member = *record;

	while (counter_next(&walk, &trace->counters, &trace->stream)) {
		member.event = walk.event;
		if (walk.event != record->event)
			print_event(trace, STYLE_LOCATION, NULL, &member);
	}
}

static void print_notice(struct trace *trace, const struct data_record *record, const char *text)
{
	begin_line(trace, record);
	buf_printf(trace->out, "%s\n", text);
}

static void print_loss(struct trace *trace, const struct data_record *record, uint64_t count, const char *what)
{
	if (!count)
		return;
	begin_line(trace, record);
	buf_printf(trace->out, "LOST %" PRIu64 " %s%s\n", count, what, plural(count));
}

static void print_record(struct trace *trace, const struct data_record *record)
{
	const struct perf_event_header *header = record->header;

	if (header->type != PERF_RECORD_SAMPLE)
		backlog_learn(&trace->backlog, record);
	switch (header->type) {
	case PERF_RECORD_SAMPLE:
		print_sample(trace, record);
		if (reads_counters(record))
			print_members(trace, record);
		break;
	case PERF_RECORD_EXIT:
		syscalls_end_thread(&trace->syscalls, ((const struct record_task *)header)->tid);
		break;
	case PERF_RECORD_LOST:
		/* The next exit may belong to a later call than the entry that waits for one. */
		syscalls_end_all(&trace->syscalls);
		print_loss(trace, record, ((const struct record_lost *)header)->count, "record");
		break;
	case PERF_RECORD_LOST_SAMPLES:
		print_loss(trace, record, ((const struct record_lost_samples *)header)->count, "sample");
		break;
	case PERF_RECORD_THROTTLE:
		print_notice(trace, record, "THROTTLED");
		break;
	case PERF_RECORD_SWITCH:
	case PERF_RECORD_SWITCH_CPU_WIDE:
		print_notice(trace, record, header->misc & PERF_RECORD_MISC_SWITCH_OUT ? "switch out" : "switch in");
		break;
	default:
		break;
	}
}

static bool shows_kernel_symbols(const struct data_info *info)
{
	for (uint32_t i = 0; i < info->event_count; i++) {
		const struct perf_event_attr *attr = &info->events[i]->attr;
		const bool is_dummy = attr->type == PERF_TYPE_SOFTWARE && attr->config == PERF_COUNT_SW_DUMMY;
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
	const uint64_t now_ns = clock_now_ns(CLOCK_MONOTONIC);
	const int call_ms = syscalls_announce(&trace->syscalls, now_ns);
	const int frames_ms = backlog_drain_live(&trace->backlog, now_ns);

	printer_flush(trace->failures.printer);
	if (!trace->is_live && trace->stream.inputs.current.info->event_count) {
		trace->is_live = true;
		resolver_go_live(trace->resolver, shows_kernel_symbols(trace->stream.inputs.current.info));
	}
	return call_ms < 0 || (frames_ms >= 0 && frames_ms < call_ms) ? frames_ms : call_ms;
}

/* The next input has no exits or deferred frames for the calls and samples that still wait. */
static void on_break(void *context)
{
	struct trace *trace = context;

	syscalls_end_all(&trace->syscalls);
	backlog_give_up(&trace->backlog);
	dictionary_free(&trace->counters);
}

static void on_file_end(void *context)
{
	struct trace *trace = context;

	buf_truncate(&trace->styles, 0);
}

static void print_all(struct trace *trace)
{
	struct data_record record;

	while (backlog_drain(&trace->backlog) && stream_next(&trace->stream, &record)) {
		const uint64_t time_ns = record.sample.time_ns;

		trace->steps_back +=
			record.header->type == PERF_RECORD_SAMPLE && time_ns && time_ns < trace->syscalls.now_ns;
		trace->syscalls.now_ns = max_u64(trace->syscalls.now_ns, time_ns);
		resolver_learn(trace->resolver, &trace->stream.inputs.current, &record);
		print_record(trace, &record);
		if (UNLIKELY(resolver_has_failed(trace->resolver)))
			failures_no_memory(&trace->failures);
	}
	on_break(trace);
	backlog_drain(&trace->backlog);
	if (trace->steps_back)
		printer_warn(trace->failures.printer, "%" PRIu64 " event%s came too late to be shown in order%s",
			     trace->steps_back, plural(trace->steps_back),
			     trace->stream.coverage.overlapping_files ? "; name the files from the oldest to the newest"
								      : "");
}

enum exit_status trace_run(const struct read_options *options, struct printer *printer)
{
	struct trace trace = { .failures.printer = printer,
			       .out = &trace.backlog.text,
			       .syscalls.out = &trace.backlog.text };
	const struct stream_config config = { .selection = &options->selection,
					      .on_wait = on_wait,
					      .on_break = on_break,
					      .on_file_end = on_file_end,
					      .context = &trace };

	if (stream_open(&trace.stream, &config, &trace.failures))
		trace.resolver = symbols_open(options, &trace.failures);
	if (trace.resolver) {
		trace.tracepoints = tracepoints_create(trace.resolver);
		if (!trace.tracepoints)
			failures_no_memory(&trace.failures);
	}
	backlog_init(&trace.backlog, printer, trace.resolver);
	print_all(&trace);
	backlog_free(&trace.backlog);
	syscalls_free(&trace.syscalls);
	tracepoints_destroy(trace.tracepoints);
	resolver_destroy(trace.resolver);
	dictionary_free(&trace.syscall_names);
	dictionary_free(&trace.names);
	dictionary_free(&trace.counters);
	buf_free(&trace.styles);
	stream_close(&trace.stream);
	return EXIT_SOUND;
}
