/*
 * create.c - makes an empty list for the real machine, and frees a list with all that it owns.
 */
#include "base/arch.h"
#include "core/event/bpf/objects.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

static int open_in_kernel(void *context, const struct perf_event_attr *attr, const struct event_site *site)
{
	struct perf_event_attr copy = *attr; /* on E2BIG the kernel overwrites the size */
	const bool in_cgroup = site->cgroup_fd >= 0;
	const unsigned long flags = PERF_FLAG_FD_CLOEXEC | (in_cgroup ? PERF_FLAG_PID_CGROUP : 0);
	const long fd = syscall(SYS_perf_event_open, &copy, in_cgroup ? site->cgroup_fd : site->tid, (int)site->cpu,
				site->group_fd, flags);

	(void)context;
	return fd < 0 ? -errno : (int)fd;
}

int event_list_create(struct event_list **out, const char *sysfs, const struct notifier *notifier, struct error *err)
{
	struct event_list *list = calloc(1, sizeof(*list));
	struct event_list_details *details = calloc(1, sizeof(*details));
	char *sysfs_copy = strdup(sysfs ? sysfs : "/sys");

	if (!list || !details || !sysfs_copy) {
		free(list);
		free(details);
		free(sysfs_copy);
		return error_no_memory(err);
	}
	details->host = (struct event_host){ .sysfs = sysfs_copy,
					     .procfs = "/proc",
					     .vector_registers = arch_vector_registers(),
					     .open = open_in_kernel };
	if (notifier)
		details->notifier = *notifier;
	list->details = details;
	*out = list;
	return 0;
}

void event_list_destroy(struct event_list *list)
{
	if (!list)
		return;
	bpf_objects_destroy(list->details->objects);
	event_list_truncate(list, 0);
	free(list->events);
	buf_free(&list->details->cores);
	free(list->details->host.sysfs);
	free(list->details);
	free(list);
}
