#include "core/event/weak_group.h"

#include "base/system/file.h"
#include "core/event/kernel/intel.h"
#include "core/event/open.h"

#include <errno.h>

bool weak_group_is(const struct event_list *list, size_t leader)
{
	const size_t end = event_list_group_end(list, leader);

	for (size_t i = leader + 1; i < end; i++)
		if (list->events[i].details->is_weak)
			return true;
	return false;
}

/* The calling thread stands in for the target's tasks, which need not exist yet. */
static struct event_site trial_site(const struct event_list *list, const struct event *leader)
{
	struct event_site site = event_site_self;
	struct cpu_set online;
	struct error ignored;

	if (event_host_cpus(&list->details->host, "online", &online, &ignored) < 0)
		return site;
	site.tid = list->details->options.per_cpu ? -1 : 0;
	site.cpu = cpu_set_next(&online, 0);
	while (site.cpu < CPU_LIMIT && leader->cpus && !cpu_set_has(leader->cpus, site.cpu))
		site.cpu = cpu_set_next(&online, site.cpu + 1);
	return site;
}

bool weak_group_fits(struct event_list *list, size_t leader)
{
	const size_t end = event_list_group_end(list, leader);
	struct event_site site = trial_site(list, &list->events[leader]);
	struct buf opened = { 0 };
	bool fits = true;

	for (size_t i = leader; i < end; i++) {
		int fd = event_open_on_trial(list, i, &site);

		if (fd < 0) {
			fits = fd != -EINVAL || i == leader || !list->events[i].details->is_weak;
			break;
		}
		buf_append(&opened, &fd, sizeof(fd));
		if (opened.failed) {
			file_close(&fd);
			break;
		}
		if (i == leader)
			site.group_fd = fd;
	}
	for (size_t i = opened.size / sizeof(int); i > 0; i--)
		file_close((int *)(void *)opened.data + i - 1);
	buf_free(&opened);
	return fits;
}

void weak_group_split(struct event_list *list, size_t leader)
{
	const size_t end = event_list_group_end(list, leader), sampler = intel_choose_sampler(list, leader);
	size_t kept_end = leader + 1;

	notify(&list->details->notifier, NOTE_WARNING,
	       "the weak group of '%s' does not fit, so its events are recorded apart", list->events[leader].name);
	for (size_t i = leader + 1; i < end; i++) {
		list->events[i].details->overrides.ratio_to_previous = 0;
		list->events[i].details->is_weak = false;
		if (i == sampler || intel_is_topdown_metric(&list->details->host, &list->events[i].attr))
			event_list_move_back(list, i, kept_end++);
	}
	for (size_t i = kept_end; i < end; i++)
		list->events[i].leader = i;
}
