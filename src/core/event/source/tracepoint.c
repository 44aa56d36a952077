/*
 * tracepoint.c - system:name, with wildcards. Probes and SDT markers that are in tracefs are tracepoints like any
 * other.
 */
#include "base/system/file.h"
#include "base/system/resource_error.h"
#include "core/event/source/source.h"
#include "core/event/source/tracefs.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <tracefs.h>
#include <unistd.h>

/* Returns 0 to go on. */
typedef int tracepoint_visitor(const char *system, const char *name, void *context);

struct search {
	struct event_host *host;
	struct event_list *list; /* to add to */
	struct event *event;	 /* or to identify */
	struct error *err;
};

int tracefs_cannot_read(const char *path, int code, struct error *err)
{
	const char *remedy = is_resource_error(code) ? "check `ulimit -n`" : "check that tracefs is mounted";

	if (code == -ENOMEM)
		return error_no_memory(err);
	if (code == -EACCES)
		remedy = "run as root, or mount tracefs with a gid= and mode= that let you in";
	return error_set_kind(err, code == -EACCES || code == -ENOENT ? ERROR_USAGE : ERROR_FAILED, code,
			      "cannot read %s: %s; %s", path, strerror(-code), remedy);
}

int tracefs_locate(struct event_host *host, struct error *err)
{
	char path[PATH_MAX];

	if (!host->tracefs)
		host->tracefs = tracefs_tracing_dir();
	if (!host->tracefs)
		return error_set_kind(err, ERROR_USAGE, -ENOENT,
				      "tracefs is not mounted, and cannot be; "
				      "as root, run: mount -t tracefs nodev /sys/kernel/tracing");
	snprintf(path, sizeof(path), "%s/events", host->tracefs);

	const int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	if (fd < 0)
		return tracefs_cannot_read(path, -errno, err);
	close(fd);
	return 0;
}

static bool has_wildcard(const char *pattern)
{
	return strpbrk(pattern, "*?[") != NULL;
}

static int visit_system(const char *tracefs, const char *system, const char *pattern, tracepoint_visitor *visit,
			void *context)
{
	if (!has_wildcard(pattern))
		return visit(system, pattern, context);

	char **names = tracefs_system_events(tracefs, system);
	int rc = 0;

	for (size_t i = 0; rc == 0 && names && names[i]; i++)
		if (fnmatch(pattern, names[i], 0) == 0)
			rc = visit(system, names[i], context);
	tracefs_list_free(names);
	return rc;
}

/* A pattern without wildcards is visited whether it exists or not. */
static int visit_matches(const char *tracefs, const char *system_pattern, const char *pattern,
			 tracepoint_visitor *visit, void *context)
{
	if (!has_wildcard(system_pattern))
		return visit_system(tracefs, system_pattern, pattern, visit, context);

	char **systems = tracefs_event_systems(tracefs);
	int rc = 0;

	for (size_t i = 0; rc == 0 && systems && systems[i]; i++)
		if (fnmatch(system_pattern, systems[i], 0) == 0)
			rc = visit_system(tracefs, systems[i], pattern, visit, context);
	tracefs_list_free(systems);
	return rc;
}

/* Returns 1 with the id, 0 if there is no such tracepoint, or a negative errno. */
static int read_id(const struct search *search, const char *system, const char *name, uint64_t *id)
{
	char path[PATH_MAX];
	int64_t number = 0;

	if (snprintf(path, sizeof(path), "%s/events/%s/%s/id", search->host->tracefs, system, name) >= PATH_MAX)
		return 0;

	const int rc = file_read_number(path, &number);

	if (rc == -ENOENT || rc == -ENOTDIR || rc == -ENAMETOOLONG)
		return 0;
	if (rc < 0)
		return tracefs_cannot_read(path, rc, search->err);
	*id = (uint64_t)number;
	return 1;
}

static int add_tracepoint(const char *system, const char *name, void *context)
{
	const struct search *search = context;
	uint64_t id = 0;
	const int rc = read_id(search, system, name, &id);

	if (rc <= 0)
		return rc;

	struct event *event = event_list_append(search->list, name, PERF_TYPE_TRACEPOINT, id, search->err);

	if (!event || event_set_text(&event->name, search->err, "%s:%s", system, name) < 0)
		return search->err->code;
	return event_set_text(&event->details->tracepoint, search->err, "%s/%s", system, name);
}

int source_tracepoint(struct lookup *lookup, struct error *err)
{
	struct search search = { .host = &lookup->list->details->host, .list = lookup->list, .err = err };
	const char *text = lookup->name + (lookup->name[0] == '%'); /* perf's mark for an SDT marker */
	const char *colon = strchr(text, ':');
	const size_t count_before = lookup->list->count;
	char system[NAME_MAX + 1];

	if (!colon || colon == text || colon - text > NAME_MAX || strchr(colon + 1, ':'))
		return LOOKUP_UNKNOWN;
	if (tracefs_locate(search.host, err) < 0)
		return is_resource_error(err->code) ? err->code
						    : LOOKUP_UNKNOWN; /* it may yet be a vendor's EVENT:UMASK */
	snprintf(system, sizeof(system), "%.*s", (int)(colon - text), text);

	const int rc = visit_matches(search.host->tracefs, system, colon + 1, add_tracepoint, &search);

	if (rc < 0)
		return rc;
	return lookup->list->count > count_before ? LOOKUP_FOUND : LOOKUP_UNKNOWN;
}

static int compare_id(const char *system, const char *name, void *context)
{
	const struct search *search = context;
	uint64_t id = 0;
	int rc = read_id(search, system, name, &id);

	if (rc <= 0 || id != search->event->attr.config)
		return rc < 0 ? rc : 0;
	rc = event_set_text(&search->event->details->tracepoint, search->err, "%s/%s", system, name);
	return rc < 0 ? rc : 1;
}

int tracefs_identify(struct event_host *host, struct event *event, struct error *err)
{
	struct search search = { .host = host, .event = event, .err = err };
	int rc = tracefs_locate(host, err);

	if (rc == 0)
		rc = visit_matches(host->tracefs, "*", "*", compare_id, &search);
	if (rc == 0)
		return error_set_kind(err, ERROR_USAGE, -EINVAL,
				      "no tracepoint has the number in '%s'; name it as system:name", event->name);
	return rc < 0 ? rc : 0;
}

static int print_name(const char *system, const char *name, void *context)
{
	buf_printf(context, "%s:%s\n", system, name);
	return 0;
}

void tracepoint_names(struct event_host *host, struct buf *out)
{
	struct error err;

	if (tracefs_locate(host, &err) == 0)
		visit_matches(host->tracefs, "*", "*", print_name, out);
}
