#include "fastread/trace/records.h"

#include "fastread/input/counters.h"
#include "fastread/input/dates.h"

static bool is_in_window(const struct trace *trace, uint64_t time_ns)
{
	return time_ns >= trace->window.since_ns && time_ns < trace->window.until_ns;
}

static uint64_t time_of(const struct trace *trace, const struct data_record *record)
{
	return record->sample.time_ns ? record->sample.time_ns : trace->text.now_ns;
}

static void add_to_summary(struct trace *trace, const struct call *call)
{
	struct summary *summary = &trace->summary;
	const uint64_t date_ns = call->last->time_ns + trace->text.backlog.clock.offset_ns;

	if (trace->has_dates) {
		summary->first_date_ns = earlier_ns(summary->first_date_ns, date_ns);
		summary->last_date_ns = max_u64(summary->last_date_ns, date_ns);
	}
	summary_add(summary, call, trace->text.now_ns);
}

/* Lines are held back only where that is of use. */
static bool may_have_losses(const struct data_info *info)
{
	return !info || !info->has_note || info->layout != DATA_LAYOUT_FILE || info->note.counts.lost_samples ||
	       info->note.counts.lost_tracking;
}

/* A call counts where its last known end is. One that has not returned also gets a line in a later window. */
bool records_take_call(void *context, const struct call *call)
{
	struct trace *trace = context;
	const struct trace_view *view = &trace->view;
	const uint64_t time_ns = view->is_summary || call->record ? call->last->time_ns : trace->text.now_ns;

	if (!call->last->is_selected || !is_in_window(trace, time_ns))
		return false;
	if (view->is_summary) {
		add_to_summary(trace, call);
	} else if (!view->least_ns) {
		trace->text.doubts_durations = may_have_losses(trace->stream.inputs.current.info);
		text_add_call(&trace->text, call);
	} else if (call->known_ns >= view->least_ns) {
		backlog_begin_doubtful(&trace->text.backlog, trace->text.now_ns);
		text_add_call(&trace->text, call);
		backlog_end_doubtful(&trace->text.backlog);
	} else if (!call->entry) {
		summary_add(&trace->summary, call, trace->text.now_ns); /* for its count of those left out */
	}
	return true;
}

/* A summary names both families' calls by their numbers, as some tracepoints have other names: newfstat is fstat. */
static const char *name_call(struct trace *trace, const struct style *style, const struct sample *sample)
{
	const char *field = style->family == SYSCALL_RAW ? "id" : "__syscall_nr";
	uint64_t number = UINT64_MAX;

	if (style->syscall && !trace->view.is_summary)
		return style->syscall;
	if (!tracepoint_number(style->format, sample, field, 0, 1, &number) && style->syscall)
		return style->syscall;
	/* rt_sigreturn replaces the registers, so its exit has no number. */
	if (number == UINT64_MAX && style->kind == STYLE_SYSCALL_EXIT)
		return NULL;
	return syscall_name(&trace->names, style->architecture, (int64_t)number, style->syscall);
}

/* An entry is kept whatever its time, thread and CPU, as its exit may be selected. */
static void take_edge(struct trace *trace, const struct style *style, const struct data_record *record)
{
	const struct syscall_edge edge = {
		.family = style->family,
		.name = name_call(trace, style, &record->sample),
		.format = style->format,
		.actor = actor_of(trace->text.resolver, record),
		.time_ns = record->sample.time_ns,
		.is_selected = stream_selects_task(&trace->stream, record),
		.has_exit = style->has_exit && !style->is_sampled,
	};
	uint64_t result = 0;

	trace->has_sampled_calls |= style->is_sampled;
	if (style->kind == STYLE_SYSCALL_EXIT) {
		tracepoint_number(style->format, &record->sample, "ret", 0, 1, &result);
		syscalls_exit(&trace->syscalls, &edge, record, (int64_t)result);
	} else if (!(trace->view.is_summary && style->is_sampled && style->has_exit)) {
		syscalls_enter(&trace->syscalls, &edge, record);
	}
}

static bool shows(struct trace *trace, const struct data_record *record)
{
	return !trace->view.only_calls && is_in_window(trace, time_of(trace, record)) &&
	       stream_selects_task(&trace->stream, record);
}

static void show_event(struct trace *trace, const struct style *style, const struct data_record *record)
{
	const struct stream_event *event = stream_event(&trace->stream, record->event);

	if (event && stream_selects_event(&trace->stream, event) && shows(trace, record))
		text_add_event(&trace->text, event->name, style, record);
}

/* The other members of a group that its leader samples for. */
static void show_members(struct trace *trace, const struct data_record *record)
{
	struct counter_walk walk = { .record = record };
	struct data_record member = *record;

	while (counter_next(&walk, &trace->stream)) {
		member.event = walk.event;
		if (walk.event != record->event)
			show_event(trace, &(struct style){ .kind = STYLE_LOCATION }, &member);
	}
}

static void take_sample(struct trace *trace, const struct data_record *record)
{
	const struct style *style = styles_find(&trace->styles, record->event);

	if (!style || time_of(trace, record) >= trace->window.until_ns)
		return;
	if (style->format && !tracepoint_fits(style->format, &record->sample))
		show_event(trace, &(struct style){ .kind = STYLE_PAYLOAD }, record);
	else if (style->kind != STYLE_SYSCALL_ENTRY && style->kind != STYLE_SYSCALL_EXIT)
		show_event(trace, style, record);
	else if (style->is_selected)
		take_edge(trace, style, record);
	if (reads_counters(record))
		show_members(trace, record);
}

/* Nobody knows whose records were lost, so only the window decides whether a loss is shown. */
static void take_loss(struct trace *trace, const struct data_record *record, uint64_t count)
{
	const struct perf_event_header *header = record->header;
	const uint64_t ended_ns = time_of(trace, record);
	uint64_t began_ns = ended_ns;

	if (!count)
		return;
	/* perf's totals at the end of a file have no time. */
	if (header->type == PERF_RECORD_LOST || (record->sample.time_ns && !(header->misc & LOST_SAMPLES_BY_FILTER))) {
		began_ns = gaps_learn(&trace->gaps, record);
		summary_doubt(&trace->summary, began_ns);
		backlog_retract(&trace->text.backlog, began_ns);
		syscalls_end_all(&trace->syscalls, CALL_UNFINISHED, began_ns);
	}
	if (!trace->view.is_summary && ended_ns >= trace->window.since_ns && began_ns < trace->window.until_ns)
		text_add_loss(&trace->text, record, count);
}

static void show_notice(struct trace *trace, const struct data_record *record, const char *notice)
{
	const struct stream_event *event = stream_event(&trace->stream, record->event);

	if (event && stream_selects_event(&trace->stream, event) && shows(trace, record))
		text_add_notice(&trace->text, record, notice);
}

static void move_time(struct trace *trace, const struct data_record *record)
{
	const uint64_t time_ns = record->sample.time_ns;
	struct line_clock *clock = &trace->text.backlog.clock;
	uint64_t *now_ns = &trace->text.now_ns;

	trace->window = stream_window(&trace->stream);
	if (!time_ns)
		return;

	const uint64_t date_ns = stream_date_ns(&trace->stream, time_ns);
	trace->has_dates = trace->stream.has_dates;
	trace->lacks_dates |= !trace->has_dates && record->header->type == PERF_RECORD_SAMPLE;
	clock->offset_ns = date_ns - time_ns;
	clock->shows_dates = trace->view.shows_dates && trace->has_dates;
	if (record->header->type == PERF_RECORD_SAMPLE)
		trace->steps_back += time_ns < *now_ns || (date_ns < trace->broken_off_ns &&
							   trace->has_dates == trace->broke_off_with_dates);
	if (time_ns >= trace->window.until_ns && *now_ns < trace->window.until_ns) {
		*now_ns = trace->window.until_ns - 1;
		syscalls_end_all(&trace->syscalls, CALL_RUNNING, *now_ns);
	}
	*now_ns = max_u64(*now_ns, time_ns);
}

void records_take(struct trace *trace, const struct data_record *record)
{
	const struct perf_event_header *header = record->header;

	move_time(trace, record);
	if (header->type != PERF_RECORD_SAMPLE)
		backlog_learn(&trace->text.backlog, record);
	switch (header->type) {
	case PERF_RECORD_SAMPLE:
		gaps_learn(&trace->gaps, record);
		take_sample(trace, record);
		break;
	case PERF_RECORD_EXIT:
		syscalls_end_thread(&trace->syscalls, ((const struct record_task *)header)->tid, trace->text.now_ns);
		break;
	case PERF_RECORD_LOST:
		take_loss(trace, record, ((const struct record_lost *)header)->count);
		break;
	case PERF_RECORD_LOST_SAMPLES:
		take_loss(trace, record, ((const struct record_lost_samples *)header)->count);
		break;
	case PERF_RECORD_THROTTLE:
		show_notice(trace, record, "THROTTLED");
		break;
	case PERF_RECORD_SWITCH:
	case PERF_RECORD_SWITCH_CPU_WIDE:
		show_notice(trace, record, header->misc & PERF_RECORD_MISC_SWITCH_OUT ? "switch out" : "switch in");
		break;
	default:
		break;
	}
}

void records_break_off(struct trace *trace)
{
	syscalls_end_all(&trace->syscalls, CALL_UNFINISHED, trace->text.now_ns);
	syscalls_free(&trace->syscalls);
	summary_settle(&trace->summary);
	backlog_give_up(&trace->text.backlog);
	gaps_free(&trace->gaps);
	if (trace->text.now_ns) {
		trace->broken_off_ns = trace->text.now_ns + trace->text.backlog.clock.offset_ns;
		trace->broke_off_with_dates = trace->has_dates;
	}
	trace->text.now_ns = 0;
}
