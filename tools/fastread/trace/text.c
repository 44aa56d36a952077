#include "fastread/trace/text.h"

#include "base/text/escape.h"
#include "base/text/units.h"

#include <inttypes.h>

#define SYSCALL_ARGUMENTS 6

static void begin_line(struct text *text, const struct data_record *record)
{
	const struct actor actor = actor_of(text->resolver, record);

	line_begin(&text->backlog.text, &text->backlog.clock,
		   record->sample.time_ns ? record->sample.time_ns : text->now_ns, &actor);
}

/* Ends the line, and puts the record's call chain, if it has one, below it. */
static void end_line(struct text *text, const struct data_record *record)
{
	const bool has_more = is_deferred(&record->sample);

	buf_append(&text->backlog.text, "\n", 1);
	if (record->sample.callchain_count || record->sample.stack_used)
		line_add_frames(&text->backlog.text, text->resolver, record, has_more);
	if (has_more)
		backlog_await_frames(&text->backlog, &record->sample);
}

static void add_arguments(struct text *text, const struct call *call)
{
	struct buf *out = &text->backlog.text;
	uint64_t value;

	if (!call->entry) {
		buf_append(out, "...", 3);
		return;
	}
	if (call->entry->family == SYSCALL_NAMED) {
		tracepoints_print(text->tracepoints, call->entry->format, &call->arguments, out);
		return;
	}
	for (size_t i = 0; i < SYSCALL_ARGUMENTS && tracepoint_number(call->entry->format, &call->arguments, "args", i,
								      SYSCALL_ARGUMENTS, &value);
	     i++)
		buf_printf(out, "%s%#" PRIx64, i ? ", " : "", value);
}

static void add_return(struct text *text, const struct call *call)
{
	const bool is_doubtful = text->doubts_durations && call->known_ns >= DOUBTFUL_FROM_NS;
	struct buf *out = &text->backlog.text;

	buf_append(out, " = ", 3);
	syscall_add_result(out, call->result);
	if (!call->entry)
		return;
	if (is_doubtful)
		backlog_begin_doubtful(&text->backlog, text->now_ns);
	buf_append(out, " <", 2);
	line_add_seconds(out, call->known_ns);
	buf_append(out, ">", 1);
	if (is_doubtful)
		backlog_end_doubtful(&text->backlog);
}

void text_add_call(struct text *text, const struct call *call)
{
	struct buf *out = &text->backlog.text;

	line_begin(out, &text->backlog.clock, call->record ? call->last->time_ns : text->now_ns, &call->last->actor);
	escape_terminal(out, call->name);
	buf_append(out, "(", 1);
	add_arguments(text, call);
	buf_append(out, ")", 1);
	if (call->state == CALL_RETURNED)
		add_return(text, call);
	if (call->record) {
		end_line(text, call->record);
		return;
	}
	buf_printf(out, " %s <since ", call->state == CALL_RUNNING ? "..." : "= ?");
	line_add_time(out, &text->backlog.clock, call->last->time_ns);
	buf_append(out, ">\n", 2);
}

static void add_touched(struct text *text, uint32_t pid, uint64_t address)
{
	struct buf *out = &text->backlog.text;
	struct task_mapping mapping;

	buf_printf(out, " touched 0x%" PRIx64, address);
	if (!resolver_mapping(text->resolver, pid, address, &mapping)) {
		buf_printf(out, " in no known mapping");
		return;
	}

	/* The kernel gives an anonymous mapping its own address for an offset. */
	const bool is_file = mapping.path[0] == '/' && mapping.path[1] != '/';
	buf_printf(out, " in ");
	escape_terminal(out, mapping.path);
	buf_printf(out, "+0x%" PRIx64, address - mapping.start + (is_file ? mapping.file_offset : 0));
}

static void add_fault(struct text *text, const struct style *style, const struct data_record *record)
{
	const struct sample *sample = &record->sample;
	bool has_address = record->event->attr.sample_type & PERF_SAMPLE_ADDR;
	uint64_t ip = sample->ip, address = sample->address;
	uint16_t mode = mode_of(record);

	if (style->format && tracepoint_number(style->format, sample, "ip", 0, 1, &ip)) {
		has_address = tracepoint_number(style->format, sample, "address", 0, 1, &address);
		mode = PERF_RECORD_MISC_CPUMODE_UNKNOWN;
	}

	const struct location location = resolver_locate(text->resolver, mode, sample->pid, ip);
	line_add_location(&text->backlog.text, &location);
	if (has_address)
		add_touched(text, sample->pid, address);
}

static void add_counter_sample(struct text *text, const struct data_record *record)
{
	const struct sample *sample = &record->sample;
	const struct location location = resolver_locate(text->resolver, mode_of(record), sample->pid, sample->ip);

	line_add_location(&text->backlog.text, &location);
	if (sample->address)
		add_touched(text, sample->pid, sample->address);
}

void text_add_event(struct text *text, const char *name, const struct style *style, const struct data_record *record)
{
	struct buf *out = &text->backlog.text;

	begin_line(text, record);
	escape_terminal(out, name);
	buf_append(out, ": ", 2);
	if (style->kind == STYLE_FIELDS)
		tracepoints_print(text->tracepoints, style->format, &record->sample, out);
	else if (style->kind == STYLE_PAYLOAD)
		line_add_payload(out, record->sample.raw, record->sample.raw_size);
	else if (style->kind == STYLE_FAULT)
		add_fault(text, style, record);
	else
		add_counter_sample(text, record);
	end_line(text, record);
}

void text_add_notice(struct text *text, const struct data_record *record, const char *notice)
{
	begin_line(text, record);
	buf_printf(&text->backlog.text, "%s\n", notice);
}

void text_add_loss(struct text *text, const struct data_record *record, uint64_t count)
{
	begin_line(text, record);
	buf_printf(&text->backlog.text, "LOST %" PRIu64 " %s%s\n", count,
		   record->header->type == PERF_RECORD_LOST ? "record" : "sample", plural(count));
}
