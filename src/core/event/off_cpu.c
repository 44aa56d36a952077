#include "core/event/off_cpu.h"

#include "base/system/file.h"
#include "core/event/source/tracefs.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>

struct switch_tracepoint {
	int64_t id;
	struct raw_field state; /* its size is 0 if the tracepoint cannot be used */
};

static uint16_t number_after(const char *text, const char *label)
{
	const char *found = text ? strstr(text, label) : NULL;

	return found ? (uint16_t)strtoul(found + strlen(label), NULL, 10) : 0;
}

static struct switch_tracepoint find_tracepoint(struct event_host *host)
{
	struct switch_tracepoint found = { 0 };
	struct buf format = { 0 };
	char path[PATH_MAX];
	struct error ignored;

	if (tracefs_locate(host, &ignored) < 0)
		return found;
	snprintf(path, sizeof(path), "%s/events/sched/sched_switch/id", host->tracefs);
	if (file_read_number(path, &found.id) < 0)
		return found;
	snprintf(path, sizeof(path), "%s/events/sched/sched_switch/format", host->tracefs);

	const char *field = file_read(path, &format) == 0 ? strstr(buf_text(&format), " prev_state;") : NULL;
	const struct raw_field state = { number_after(field, "offset:"), number_after(field, "size:") };

	if (state.size == sizeof(uint32_t) || state.size == sizeof(uint64_t))
		found.state = state;
	buf_free(&format);
	return found;
}

static int add_event(struct event_list *list, struct switch_tracepoint tracepoint, const char *cgroup,
		     struct error *err)
{
	const bool has_state = tracepoint.state.size;
	struct event *event =
		event_list_append(list, OFF_CPU_EVENT_NAME, has_state ? PERF_TYPE_TRACEPOINT : PERF_TYPE_SOFTWARE,
				  has_state ? (uint64_t)tracepoint.id : PERF_COUNT_SW_CONTEXT_SWITCHES, err);

	if (!event)
		return err->code;
	event->is_off_cpu = true;
	event->thread_state = tracepoint.state;
	event->details->overrides.has_call_graph = true;
	event->details->overrides.call_graph =
		list->details->options.call_graph == CALL_GRAPH_DWARF ? CALL_GRAPH_DWARF : CALL_GRAPH_FP;
	return cgroup ? event_set_text(&event->cgroup, err, "%s", cgroup) : 0;
}

static bool has_event_for(const struct event_list *list, size_t first, const char *cgroup)
{
	for (size_t i = first; i < list->count; i++)
		if (strcmp(list->events[i].cgroup, cgroup) == 0)
			return true;
	return false;
}

int off_cpu_add_events(struct event_list *list, struct error *err)
{
	const struct switch_tracepoint tracepoint = find_tracepoint(&list->details->host);
	const size_t first = list->count;

	for (size_t i = 0; i < first; i++)
		if (list->events[i].role == EVENT_SAMPLING && !list->events[i].cgroup)
			return add_event(list, tracepoint, NULL, err);
	for (size_t i = 0; i < first; i++)
		if (list->events[i].role == EVENT_SAMPLING && !has_event_for(list, first, list->events[i].cgroup) &&
		    add_event(list, tracepoint, list->events[i].cgroup, err) < 0)
			return err->code;
	return 0;
}

void off_cpu_leave_out_idle(const struct event *event, int fd)
{
	/* If the kernel refuses, the merger passes over them. */
	if (event->attr.type == PERF_TYPE_TRACEPOINT)
		ioctl(fd, PERF_EVENT_IOC_SET_FILTER, "prev_pid != 0");
}

struct perf_event_attr event_attr_in_files(const struct event *event)
{
	struct perf_event_attr attr = event->attr;

	if (event->is_off_cpu) {
		attr.type = PERF_TYPE_SOFTWARE;
		attr.config = PERF_COUNT_SW_BPF_OUTPUT;
		attr.sample_type &= ~(uint64_t)PERF_SAMPLE_RAW;
	}
	if (event->hides_switches)
		attr.context_switch = 0;
	return attr;
}

const struct event *event_list_off_cpu(const struct event_list *list)
{
	for (size_t i = 0; i < list->count; i++)
		if (list->events[i].is_off_cpu)
			return &list->events[i];
	return NULL;
}
