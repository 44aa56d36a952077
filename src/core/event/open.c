/*
 * open.c - from a configured event to a descriptor.
 */
#include "core/event/open.h"

#include "core/event/bpf/objects.h"
#include "core/event/kernel/attr.h"
#include "core/event/kernel/fallback.h"
#include "core/event/kernel/features.h"
#include "core/event/kernel/refusal.h"
#include "core/event/off_cpu.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <unistd.h>

static const struct perf_event_attr disabled_dummy = {
	.type = PERF_TYPE_SOFTWARE,
	.size = EVENT_ATTR_BYTES,
	.config = PERF_COUNT_SW_DUMMY,
	.disabled = 1,
	.exclude_kernel = 1,
	.exclude_hv = 1,
};

/* The limit may have fallen since the list was configured, which for a CPU that comes online can be days ago. */
static bool slow_to_limit(const struct event_list *list, const struct event *event, struct perf_event_attr *attr)
{
	if (!attr->freq || list->details->options.strict_frequency)
		return false;

	const uint64_t top = event_host_top_frequency(&list->details->host);

	if (attr->sample_freq <= top)
		return false;
	if (!event->details->was_slowed)
		notify(&list->details->notifier, NOTE_WARNING,
		       "the kernel's limit has fallen to %" PRIu64 " Hz, so '%s' samples at that rate wherever it is "
		       "opened from now on; raise kernel.perf_event_max_sample_rate for more",
		       top, event->name);
	event->details->was_slowed = true;
	attr->sample_freq = top;
	return true;
}

/* sysfs still lists a CPU as online when its events have been shut down, so the kernel is asked with a dummy. */
static bool is_offline(const struct event_host *host, const struct event_site *site)
{
	const struct event_site alone = { .tid = site->tid, .cpu = site->cpu, .group_fd = -1, .cgroup_fd = -1 };

	return event_host_try(host, &disabled_dummy, &alone) == -ENODEV;
}

/* Drivers answer ENODEV for reasons of their own too. A CPU that is online now may not have been at the first try. */
static int open_once(const struct event_host *host, const struct perf_event_attr *attr, const struct event_site *site,
		     bool *offline)
{
	int fd = -ENODEV;

	for (int attempt = 0; attempt < 2 && fd == -ENODEV && !*offline; attempt++) {
		fd = host->open(host->context, attr, site);
		*offline = fd == -ENODEV && is_offline(host, site);
	}
	return fd;
}

/* Tries *attr, which starts as the event's own, and then its fallbacks. It is left as last tried. */
static int open_with_fallbacks(struct event_list *list, const struct event *event, const struct event_site *site,
			       struct perf_event_attr *attr, bool *offline)
{
	for (;;) {
		const struct perf_event_attr asked = attr_for_kernel(event, attr);
		const int fd = open_once(&list->details->host, &asked, site, offline);

		if (fd == -EINVAL && slow_to_limit(list, event, attr))
			continue;
		if (fd >= 0 || *offline || event->details->opened)
			return fd;
		if (list->details->recording) {
			if (!fallback_lower_precision(event, attr))
				return fd;
		} else if (fd == -EINVAL && features_drop_unknown(list)) {
			*attr = event->attr;
		} else if (!fallback_next(list, event, attr, fd)) {
			return fd;
		}
	}
}

int event_open_on_trial(struct event_list *list, size_t index, const struct event_site *site)
{
	struct perf_event_attr attr = list->events[index].attr;
	bool offline = false;
	const int fd = open_with_fallbacks(list, &list->events[index], site, &attr, &offline);

	/* Other events may be incomplete yet, so the kernel's features have to be looked at again. */
	list->details->kernel_probed = false;
	return fd;
}

static int set_filter(const struct event_list *list, const struct event *event, int fd, struct error *err)
{
	const struct event_details *details = event->details;

	if (!details->filter || ioctl(fd, PERF_EVENT_IOC_SET_FILTER, details->filter) == 0)
		return 0;
	if (errno == ENOMEM)
		return error_no_memory(err);
	return error_set(err, -EINVAL,
			 "the kernel refuses the filter '%.300s' for '%s'; compare its fields with %s/events/%s/format",
			 details->filter, event->name, list->details->host.tracefs, details->tracepoint);
}

/* The event has no ring yet, so even an enabled one records nothing before its filter is set. */
static int prepare(struct event_list *list, struct event *event, const struct perf_event_attr *attr, int fd,
		   uint32_t cpu, struct error *err)
{
	if (!event->details->opened && !list->details->recording) {
		if (fallback_adopt(list, event, attr, err) < 0)
			return err->code;
		event->details->opened = true;
	}
	if (set_filter(list, event, fd, err) < 0)
		return err->code;
	return event->cpu_wide && event->role != EVENT_TRACKING ? bpf_objects_connect(list, event, cpu, fd, err) : 0;
}

int event_open(struct event_list *list, size_t index, const struct event_site *site, struct error *err)
{
	struct event *event = &list->events[index];
	struct perf_event_attr attr = event->attr;
	bool offline = false;
	const int fd = open_with_fallbacks(list, event, site, &attr, &offline);

	if (fd < 0) {
		char name[200];

		if (event->role == EVENT_TRACKING)
			snprintf(name, sizeof(name), "the event that follows processes");
		else if (event->is_off_cpu)
			snprintf(name, sizeof(name), "the event for --off-cpu");
		else
			snprintf(name, sizeof(name), "the event '%.180s'", event->name);
		attr = attr_for_kernel(event, &attr);
		return refusal_explain(&(struct refusal){ &list->details->host, name, &attr, site, fd, offline }, err);
	}
	if (prepare(list, event, &attr, fd, site->cpu, err) < 0) {
		close(fd);
		return err->code;
	}
	if (event->is_off_cpu && site->tid < 0)
		off_cpu_leave_out_idle(event, fd);
	return fd;
}

int event_open_ring_owner(const struct event_list *list, uint32_t cpu, bool backward, uint32_t wakeup_bytes,
			  struct error *err)
{
	const struct event_host *host = &list->details->host;
	struct event_site site = { .tid = -1, .cpu = cpu, .group_fd = -1, .cgroup_fd = -1 };
	struct perf_event_attr attr = disabled_dummy;
	int fd = -EACCES;

	attr.watermark = 1;
	attr.wakeup_watermark = wakeup_bytes;
	attr.write_backward = backward;
	attr_set_clock(&attr, &list->details->options);

	/* A machine's first event on a task takes milliseconds and slows context switches, so -a does without any. */
	if (list->details->options.per_cpu)
		fd = host->open(host->context, &attr, &site);
	if (fd == -EACCES || fd == -ENODEV) {
		site.tid = 0;
		fd = host->open(host->context, &attr, &site);
	}
	return fd >= 0 ? fd
		       : refusal_explain(&(struct refusal){ host, "a perf event", &attr, &site, fd, fd == -ENODEV },
					 err);
}
