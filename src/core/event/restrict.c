/*
 * restrict.c - the options that narrow the events before them: --filter, --exclude-perf and -G.
 */
#include "core/event/list.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>

#define FIRST_PID_NAMESPACE_INODE 0xEFFFFFFCU

static int require_tracepoints(const struct event_list *list, const char *option, struct error *err)
{
	const struct event_list_details *details = list->details;

	if (details->last_start == details->last_end)
		return error_set_kind(err, ERROR_USAGE, -EINVAL,
				      "%s has no event to apply to; put it after the -e of a tracepoint", option);
	for (size_t i = details->last_start; i < details->last_end; i++)
		if (list->events[i].attr.type != PERF_TYPE_TRACEPOINT)
			return error_set_kind(err, ERROR_USAGE, -EINVAL,
					      "%s applies to the -e before it, and '%s' is not a tracepoint; "
					      "give the tracepoints an -e of their own",
					      option, list->events[i].name);
	return 0;
}

static int add_condition(struct event_list *list, const char *condition, struct error *err)
{
	for (size_t i = list->details->last_start; i < list->details->last_end; i++) {
		char **filter = &list->events[i].details->filter;
		const int rc = *filter ? event_set_text(filter, err, "(%s) && (%s)", *filter, condition)
				       : event_set_text(filter, err, "%s", condition);

		if (rc < 0)
			return rc;
	}
	return 0;
}

int event_list_add_filter(struct event_list *list, const char *filter, struct error *err)
{
	const int rc = require_tracepoints(list, "--filter", err);

	if (rc < 0)
		return rc;
	if (filter[strspn(filter, " \t")] == '\0')
		return error_set_kind(err, ERROR_USAGE, -EINVAL,
				      "--filter is empty; give a condition such as 'common_pid != 1'");
	return add_condition(list, filter, err);
}

/* A filter compares the host's pids: a container's own number would name some other process. */
static bool pids_are_the_hosts(const struct event_host *host)
{
	char path[PATH_MAX];
	struct stat status;

	snprintf(path, sizeof(path), "%s/self/ns/pid", host->procfs);
	return stat(path, &status) == 0 && status.st_ino == FIRST_PID_NAMESPACE_INODE;
}

int event_list_exclude_process(struct event_list *list, pid_t pid, struct error *err)
{
	const int rc = require_tracepoints(list, "--exclude-perf", err);
	char condition[32];

	if (rc < 0)
		return rc;
	for (size_t i = list->details->last_start; i < list->details->last_end; i++)
		list->events[i].excluded_pid = pid;
	if (!pids_are_the_hosts(&list->details->host))
		return 0;
	snprintf(condition, sizeof(condition), "common_pid != %d", (int)pid);
	return add_condition(list, condition, err);
}

/* Gives the cgroup to the sampling events whose positions are from `first` up to `end`. */
static int assign_cgroup(struct event_list *list, size_t first, size_t end, const char *name, size_t length,
			 struct error *err)
{
	for (struct event *event = list->events; length > 0 && event < list->events + list->count; event++)
		if (event->role == EVENT_SAMPLING && event->details->position >= first &&
		    event->details->position < end &&
		    event_set_text(&event->cgroup, err, "%.*s", (int)length, name) < 0)
			return err->code;
	return 0;
}

int event_list_set_cgroups(struct event_list *list, const char *text, struct error *err)
{
	struct event_list_details *details = list->details;
	const bool is_only_name = details->cgroups_given == 0 && !strchr(text, ',');

	if (details->position_count == 0)
		return error_set_kind(err, ERROR_USAGE, -EINVAL,
				      "-G applies to the events before it; put one first, as in -e cycles -G %s", text);
	for (const char *name = text;; name++) {
		const size_t length = strcspn(name, ",");
		const size_t position = details->cgroups_given++;

		if (length > 0 && position >= details->position_count)
			return error_set_kind(err, ERROR_USAGE, -EINVAL,
					      "-G names more cgroups than there are events before it; "
					      "repeat the event for each cgroup");
		if (assign_cgroup(list, position, is_only_name ? SIZE_MAX : position + 1, name, length, err) < 0)
			return err->code;
		name += length;
		if (*name == '\0')
			return 0;
	}
}
