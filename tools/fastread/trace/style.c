#include "fastread/trace/style.h"

#include <inttypes.h>
#include <stdio.h>

#define ENTER "sys_enter"
#define EXIT "sys_exit"

static enum style_kind kind_of_counter(const struct perf_event_attr *attr)
{
	if (attr->type != PERF_TYPE_SOFTWARE)
		return STYLE_LOCATION;
	switch (attr->config) {
	case PERF_COUNT_SW_PAGE_FAULTS:
	case PERF_COUNT_SW_PAGE_FAULTS_MIN:
	case PERF_COUNT_SW_PAGE_FAULTS_MAJ:
		return STYLE_FAULT;
	case PERF_COUNT_SW_BPF_OUTPUT:
		return STYLE_PAYLOAD;
	default:
		return STYLE_LOCATION;
	}
}

/* What follows `start` in the text, or NULL if it starts otherwise. */
static const char *after(const char *text, const char *start)
{
	return strncmp(text, start, strlen(start)) == 0 ? text + strlen(start) : NULL;
}

struct syscall_event {
	enum syscall_family family;
	bool is_entry;
	const char *suffix; /* "" in the raw family, else "_NAME" */
};

/* Returns false for any other tracepoint. */
static bool read_syscall_event(const char *system, const char *name, struct syscall_event *out)
{
	const char *entered = after(name, ENTER);
	const bool is_named = strcmp(system, "syscalls") == 0;

	*out = (struct syscall_event){ is_named ? SYSCALL_NAMED : SYSCALL_RAW, entered,
				       entered ? entered : after(name, EXIT) };
	return out->suffix && *out->suffix == (is_named ? '_' : 0) && (is_named || strcmp(system, "raw_syscalls") == 0);
}

static bool selects(struct stream *stream, const struct data_event *event)
{
	const struct stream_event *matched = stream_event(stream, event);

	return matched && stream_selects_event(stream, matched);
}

static bool is_recorded(struct stream *stream, const char *system, const char *start, const char *suffix)
{
	char name[sizeof(((struct tracepoint_format *)NULL)->name)];

	snprintf(name, sizeof(name), "%s%s", start, suffix);
	return tracing_data_is_recorded(&stream->formats, stream->inputs.current.info, system, name);
}

void styles_survey(struct styles *styles)
{
	struct stream *stream = styles->stream;
	const struct data_info *info = stream->inputs.current.info;

	while (styles->surveyed_events < info->event_count) {
		const struct data_event *event = info->events[styles->surveyed_events++];
		struct tracepoint_format format;
		struct syscall_event syscall;

		if (event->attr.type != PERF_TYPE_TRACEPOINT || !(event->attr.sample_type & PERF_SAMPLE_RAW) ||
		    !tracing_data_find(&stream->formats, info, event->attr.config, &format) ||
		    !read_syscall_event(format.system, format.name, &syscall))
			continue;
		styles->has_syscalls = true;
		if (!selects(stream, event))
			continue;
		styles->has_entries |= is_recorded(stream, format.system, ENTER, syscall.suffix);
		styles->has_exits |= is_recorded(stream, format.system, EXIT, syscall.suffix);
		if (!dictionary_add(&styles->selected_calls, syscall.suffix, strlen(syscall.suffix)))
			failures_no_memory(stream->failures);
	}
}

void styles_end_input(struct styles *styles)
{
	buf_free(&styles->of_events);
	dictionary_free(&styles->selected_calls);
	styles->surveyed_events = 0;
}

static void choose_for_syscall(struct styles *styles, const struct data_event *event,
			       const struct syscall_event *syscall, struct style *style)
{
	struct stream *stream = styles->stream;

	style->kind = syscall->is_entry ? STYLE_SYSCALL_ENTRY : STYLE_SYSCALL_EXIT;
	style->is_selected = dictionary_find(&styles->selected_calls, syscall->suffix, strlen(syscall->suffix));
	style->family = syscall->family;
	style->architecture = syscall_architecture(data_info_text(stream->inputs.current.info, FEATURE_ARCH));
	style->syscall = *syscall->suffix ? dictionary_text(&styles->names->texts, syscall->suffix + 1) : NULL;
	style->has_exit = is_recorded(stream, tracepoint_system(style->format), EXIT, syscall->suffix);
	style->is_sampled = event->attr.freq || event->attr.sample_period > 1;
}

static void choose_for_tracepoint(struct styles *styles, const struct data_event *event, struct style *style)
{
	struct stream *stream = styles->stream;
	struct syscall_event syscall;

	style->format = tracepoints_format(styles->tracepoints, stream, event);
	style->kind = style->format ? STYLE_FIELDS : STYLE_PAYLOAD;
	if (!style->format) {
		if (style->is_selected)
			printer_warn(stream->failures->printer,
				     "%s has no usable format for tracepoint %" PRIu64 "; showing its bytes",
				     stream->inputs.current.name, (uint64_t)event->attr.config);
		return;
	}

	const char *system = tracepoint_system(style->format), *name = tracepoint_name(style->format);
	if (read_syscall_event(system, name, &syscall))
		choose_for_syscall(styles, event, &syscall, style);
	else if (strcmp(system, "exceptions") == 0 && after(name, "page_fault"))
		style->kind = STYLE_FAULT;
}

const struct style *styles_find(struct styles *styles, const struct data_event *event)
{
	const size_t needed = (event->index + 1) * sizeof(struct style);

	if (needed > styles->of_events.size && !buf_extend(&styles->of_events, needed - styles->of_events.size)) {
		failures_no_memory(styles->stream->failures);
		return NULL;
	}

	struct style *style = (struct style *)(void *)styles->of_events.data + event->index;
	if (LIKELY(style->kind != STYLE_UNDECIDED))
		return style;
	styles_survey(styles);
	*style = (struct style){ .kind = kind_of_counter(&event->attr), .is_selected = selects(styles->stream, event) };
	if (event->attr.type == PERF_TYPE_TRACEPOINT && (event->attr.sample_type & PERF_SAMPLE_RAW))
		choose_for_tracepoint(styles, event, style);
	return style;
}
