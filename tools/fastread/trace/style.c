#include "fastread/trace/style.h"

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

static bool has_exit(struct stream *stream, const char *system, const char *suffix)
{
	char name[sizeof(((struct tracepoint_format *)NULL)->name)];

	snprintf(name, sizeof(name), EXIT "%s", suffix);
	return tracing_data_is_recorded(&stream->formats, stream->inputs.current.info, system, name);
}

static void choose_for_syscall(struct style *style, struct stream *stream, enum syscall_family family)
{
	const char *name = tracepoint_name(style->format);
	const char *entered = after(name, ENTER);
	const char *suffix = entered ? entered : after(name, EXIT);

	if (!suffix || *suffix != (family == SYSCALL_NAMED ? '_' : 0))
		return;
	style->kind = entered ? STYLE_SYSCALL_ENTRY : STYLE_SYSCALL_EXIT;
	style->family = family;
	style->syscall = family == SYSCALL_NAMED ? suffix + 1 : NULL;
	style->has_exit = entered && has_exit(stream, tracepoint_system(style->format), suffix);
}

struct style style_of(struct tracepoints *tracepoints, struct stream *stream, const struct data_event *event)
{
	if (event->attr.type != PERF_TYPE_TRACEPOINT)
		return (struct style){ .kind = kind_of_counter(&event->attr) };
	if (!(event->attr.sample_type & PERF_SAMPLE_RAW))
		return (struct style){ .kind = STYLE_LOCATION };

	struct style style = { .kind = STYLE_FIELDS, .format = tracepoints_format(tracepoints, stream, event) };
	if (!style.format)
		return (struct style){ .kind = STYLE_PAYLOAD };

	const char *system = tracepoint_system(style.format);
	if (strcmp(system, "raw_syscalls") == 0)
		choose_for_syscall(&style, stream, SYSCALL_RAW);
	else if (strcmp(system, "syscalls") == 0)
		choose_for_syscall(&style, stream, SYSCALL_NAMED);
	else if (strcmp(system, "exceptions") == 0 && after(tracepoint_name(style.format), "page_fault"))
		style.kind = STYLE_FAULT;
	return style;
}
