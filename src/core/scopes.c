#include "core/scopes.h"

#include "core/target/cgroup.h"

static void plan_scan(struct scopes *scopes, const struct recorder_config *config, const struct event *tracker,
		      const struct attachment *attachment)
{
	const struct perf_event_attr *tracking = &tracker->attr;
	const bool whole_system = !attachment->pids.size || tracker->cpu_wide;
	const bool proc_is_ours = scan_proc_is_ours();

	scopes->scan = (struct scan_scope){
		.options = { .tasks = config->scan_tasks && proc_is_ours,
			     .maps = config->scan_maps && proc_is_ours,
			     .data_maps = tracking->mmap_data,
			     .namespaces = tracking->namespaces,
			     .cgroups = config->scan_cgroups && tracking->cgroup,
			     .bpf_programs = tracking->bpf_event,
			     .states = event_list_off_cpu(config->events) && proc_is_ours },
		.held = !whole_system && !target_attaches(&config->target),
		.whole_system = whole_system,
		.pids = (const void *)attachment->pids.data,
		.pid_count = attachment->pids.size / sizeof(uint32_t),
	};
	for (size_t i = 0; i < config->events->count; i++)
		scopes->scan.samples_kernel |= config->events->events[i].role == EVENT_SAMPLING &&
					       !config->events->events[i].attr.exclude_kernel;
	if (!proc_is_ours && whole_system)
		notify(&config->notifier, NOTE_WARNING,
		       "/proc belongs to another pid namespace, so processes that are already running get no names; "
		       "mount a fresh /proc");
}

static int plan_waits(struct scopes *scopes, const struct recorder_config *config, const struct event *tracker,
		      const struct attachment *attachment, struct error *err)
{
	const struct event *first = event_list_off_cpu(config->events);
	const bool per_cpu = target_is_whole_cpus(&config->target);
	char folder[CGROUP_PATH_BYTES];

	if (!first)
		return 0;
	scopes->waits = (struct wait_scope){
		.threshold_ns = config->off_cpu_threshold_ns,
		.starts_paused = config->delayed,
		.per_cpu = per_cpu,
		.tracks_others = per_cpu ? first->cgroup != NULL
					 : tracker->cpu_wide || tracker->attr.inherit != first->attr.inherit,
		.cpus = config->target.cpus,
		.tids = (const void *)attachment->tids.data,
		.tid_count = attachment->tids.size / sizeof(uint32_t),
	};
	for (const struct event *event = first; event->is_off_cpu && event->cgroup; event++) {
		if (cgroup_find(event->cgroup, folder, err) < 0)
			return err->code;
		buf_append(&scopes->scan.cgroups, folder, strlen(folder) + 1);
	}
	return scopes->scan.cgroups.failed ? error_no_memory(err) : 0;
}

int scopes_plan(struct scopes *scopes, const struct recorder_config *config, const struct event *tracker,
		const struct attachment *attachment, struct error *err)
{
	plan_scan(scopes, config, tracker, attachment);
	return plan_waits(scopes, config, tracker, attachment, err);
}

void scopes_free(struct scopes *scopes)
{
	buf_free(&scopes->scan.cgroups);
}
