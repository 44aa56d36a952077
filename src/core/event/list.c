#include "core/event/list.h"

#include "base/system/file.h"

#include <errno.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

const struct event_site event_site_self = { .tid = 0, .cpu = UINT32_MAX, .group_fd = -1, .cgroup_fd = -1 };

static int make_room(struct event_list *list, struct error *err)
{
	if (list->count >= EVENT_LIMIT && !list->details->completing)
		return error_set_kind(err, ERROR_USAGE, -E2BIG, "more than %d events were asked for; choose fewer",
				      EVENT_LIMIT);
	if (list->count < list->details->capacity)
		return 0;

	const size_t capacity = list->count ? 2 * list->count : 4;
	struct event *events = realloc(list->events, capacity * sizeof(*events));

	if (!events)
		return error_no_memory(err);
	list->events = events;
	list->details->capacity = capacity;
	return 0;
}

struct event *event_list_append(struct event_list *list, const char *name, uint32_t type, uint64_t config,
				struct error *err)
{
	if (make_room(list, err) < 0)
		return NULL;

	struct event *event = &list->events[list->count];

	*event = (struct event){
		.name = strdup(name),
		.attr = { .type = type, .size = EVENT_ATTR_BYTES, .config = config },
		.leader = list->count,
		.details = calloc(1, sizeof(*event->details)),
	};
	if (!event->name || !event->details) {
		free(event->name);
		free(event->details);
		error_no_memory(err);
		return NULL;
	}
	list->count++;
	return event;
}

void event_list_truncate(struct event_list *list, size_t count)
{
	while (list->count > count) {
		struct event *event = &list->events[--list->count];

		free(event->name);
		free(event->group_name);
		free(event->cgroup);
		free(event->cpus);
		free(event->details->tracepoint);
		free(event->details->filter);
		free(event->details->confined_to);
		free(event->details);
	}
}

size_t event_list_group_end(const struct event_list *list, size_t leader)
{
	size_t end = leader + 1;

	while (end < list->count && list->events[end].leader == leader)
		end++;
	return end;
}

void event_list_move_back(struct event_list *list, size_t from, size_t to)
{
	const struct event moved = list->events[from];

	memmove(&list->events[to + 1], &list->events[to], (from - to) * sizeof(moved));
	list->events[to] = moved;
}

void event_list_promote(struct event_list *list, size_t member, size_t first)
{
	struct event *old = &list->events[first], *promoted = &list->events[member];

	if (member == first)
		return;
	promoted->attr.pinned = old->attr.pinned;
	promoted->attr.exclusive = old->attr.exclusive;
	old->attr.pinned = old->attr.exclusive = 0;
	promoted->details->reads_counters |= old->details->reads_counters;
	event_list_move_back(list, member, first);
}

int event_set_text(char **text, struct error *err, const char *format, ...)
{
	char *made;
	va_list args;

	va_start(args, format);
	const int length = vasprintf(&made, format, args);
	va_end(args);
	if (length < 0)
		return error_no_memory(err);
	free(*text);
	*text = made;
	return 0;
}

int event_host_cpus(const struct event_host *host, const char *which, struct cpu_set *cpus, struct error *err)
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s/devices/system/cpu/%s", host->sysfs, which);
	return cpu_set_read(cpus, path, err);
}

int event_host_try(const struct event_host *host, const struct perf_event_attr *attr, const struct event_site *site)
{
	const int fd = host->open(host->context, attr, site);

	if (fd < 0)
		return fd;
	close(fd);
	return 0;
}

int64_t event_host_sysctl(const struct event_host *host, const char *name, int64_t otherwise)
{
	char path[PATH_MAX];
	int64_t value;

	snprintf(path, sizeof(path), "%s/sys/kernel/%s", host->procfs, name);
	return file_read_number(path, &value) == 0 ? value : otherwise;
}

uint64_t event_host_top_frequency(const struct event_host *host)
{
	const int64_t limit = event_host_sysctl(host, "perf_event_max_sample_rate", 100000);

	return limit > 0 ? (uint64_t)limit : 1;
}
