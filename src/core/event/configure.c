/*
 * configure.c - makes a parsed list ready to open: adds the events that nobody asked for, and completes them all.
 */
#include "core/event/bpf/objects.h"
#include "core/event/kernel/attr.h"
#include "core/event/kernel/intel.h"
#include "core/event/kernel/ratio.h"
#include "core/event/off_cpu.h"
#include "core/event/source/pmu.h"
#include "core/event/weak_group.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

static int check_period(const struct event_options *options, struct error *err)
{
	if (options->period > INT64_MAX)
		return error_set_kind(err, ERROR_BAD_VALUE, -EINVAL,
				      "the period is too large; give -c at most %" PRId64, INT64_MAX);
	return 0;
}

static int refuse_frequency(uint64_t wanted, uint64_t top, struct error *err)
{
	return error_set_kind(err, ERROR_BAD_VALUE, -EINVAL,
			      "%" PRIu64 " Hz is above the kernel's limit of %" PRIu64 " Hz; "
			      "ask for less, or raise kernel.perf_event_max_sample_rate",
			      wanted, top);
}

static int limit_frequency(struct event_list *list, uint64_t top, struct error *err)
{
	struct event_options *options = &list->details->options;

	if (options->frequency <= top)
		return 0;
	if (options->frequency == UINT64_MAX)
		notify(&list->details->notifier, NOTE_DETAIL, "sampling at the kernel's limit of %" PRIu64 " Hz", top);
	else if (options->strict_frequency)
		return refuse_frequency(options->frequency, top, err);
	else
		notify(&list->details->notifier, NOTE_WARNING,
		       "sampling at %" PRIu64 " Hz, the kernel's limit, instead of %" PRIu64
		       " Hz; raise kernel.perf_event_max_sample_rate for more",
		       top, options->frequency);
	options->frequency = top;
	return 0;
}

static int add_default_event(struct event_list *list, struct error *err)
{
	const size_t start = list->count;

	for (size_t i = 0; i < start; i++)
		if (list->events[i].role == EVENT_SAMPLING)
			return 0;

	/* AMD's precise samples come from IBS, which refuses an event that leaves out guests. */
	struct pmu ibs;
	const int ibs_rc = pmu_load(&list->details->host, "ibs_op", &ibs, err);

	if (ibs_rc < 0 && ibs_rc != -ENOENT)
		return ibs_rc;

	const int rc = event_list_parse(list, "cycles", EVENT_SAMPLING, err);

	for (size_t i = start; i < list->count; i++) {
		list->events[i].attr.exclude_guest = ibs_rc == -ENOENT;
		list->events[i].details->is_default = true;
		list->events[i].details->most_precise = true;
	}
	return rc;
}

static int add_tracking_event(struct event_list *list, struct error *err)
{
	struct event *event = event_list_append(list, "dummy:HG", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY, err);

	if (!event)
		return err->code;
	event->role = EVENT_TRACKING;
	/* BPF programs emit from any task, whatever the target, and each of those needs its name. */
	for (const struct event *other = list->events; other < event; other++)
		event->cpu_wide |= other->cpu_wide;
	return 0;
}

/* A group's members are adjacent and share a role, so the sort keeps each one's distance from its leader. */
static int sort_by_role(struct event_list *list, struct error *err)
{
	struct event *sorted = calloc(list->count, sizeof(*sorted));
	size_t count = 0;

	if (!sorted)
		return error_no_memory(err);
	for (enum event_role role = EVENT_SAMPLING; role <= EVENT_TRIGGER; role++) {
		for (size_t i = 0; i < list->count; i++) {
			if (list->events[i].role != role)
				continue;
			sorted[count] = list->events[i];
			sorted[count].leader = count - (i - list->events[i].leader);
			count++;
		}
	}
	free(list->events);
	list->events = sorted;
	list->details->capacity = count;
	return 0;
}

static int complete_event(struct event_list *list, struct event *event, uint64_t top_frequency, struct error *err)
{
	const struct event *leader = &list->events[event->leader];

	if (strcmp(event->cgroup ? event->cgroup : "", leader->cgroup ? leader->cgroup : "") != 0)
		return error_set_kind(err, ERROR_BAD_VALUE, -EINVAL,
				      "'%s' and '%s' are in one group but not in one cgroup; give -G the same for both",
				      leader->name, event->name);
	if (list->details->options.strict_frequency && event->details->overrides.frequency > top_frequency)
		return refuse_frequency(event->details->overrides.frequency, top_frequency, err);
	if (event->role == EVENT_TRACKING)
		attr_complete_tracking(list, event);
	else if (event->role == EVENT_TRIGGER)
		attr_complete_trigger(list, event, top_frequency);
	else if (event->is_off_cpu)
		return attr_complete_off_cpu(list, event, err);
	else if (attr_complete_sampling(list, event, top_frequency, err) < 0)
		return err->code;
	event->attr.inherit = leader->attr.inherit; /* the kernel copies a group to a child as a whole */
	return 0;
}

static int complete_group(struct event_list *list, size_t leader, uint64_t top_frequency, struct error *err)
{
	const size_t end = event_list_group_end(list, leader);
	const bool reads_counters = list->events[leader].details->reads_counters;
	struct event *sampler = &list->events[reads_counters ? intel_choose_sampler(list, leader) : leader];

	sampler->details->reads_counters = reads_counters;
	for (size_t i = leader; i < end; i++)
		if (complete_event(list, &list->events[i], top_frequency, err) < 0)
			return err->code;
	for (size_t i = leader; reads_counters && i < end; i++)
		if (&list->events[i] != sampler)
			attr_follow_sampler(&list->events[i], sampler);
	attr_share_branch_counters(list, leader, end);
	return 0;
}

/*
 * Only complete attrs tell whether a group fits, but a split changes how they are completed. So the trial is silent,
 * and the attrs are put back afterwards: those of earlier events too, which lose what an older kernel lacks.
 */
static int split_if_weak(struct event_list *list, size_t leader, uint64_t top_frequency, struct error *err)
{
	if (!weak_group_is(list, leader))
		return 0;

	const size_t end = event_list_group_end(list, leader);
	const struct notifier notifier = list->details->notifier;
	struct perf_event_attr *before = calloc(end, sizeof(*before));

	if (!before)
		return error_no_memory(err);
	for (size_t i = 0; i < end; i++)
		before[i] = list->events[i].attr;
	list->details->notifier = (struct notifier){ 0 };

	const int rc = complete_group(list, leader, top_frequency, err);
	const bool fits = rc < 0 || weak_group_fits(list, leader);

	list->details->notifier = notifier;
	for (size_t i = 0; i < end; i++)
		list->events[i].attr = before[i];
	free(before);
	if (!fits)
		weak_group_split(list, leader);
	return rc;
}

static void make_trailers_alike(struct event_list *list)
{
	uint64_t cpu = 0;

	for (size_t i = 0; i < list->count; i++)
		cpu |= list->events[i].attr.sample_type & PERF_SAMPLE_CPU;
	for (size_t i = 0; i < list->count; i++)
		list->events[i].attr.sample_type |= cpu;
}

int event_list_configure(struct event_list *list, const struct event_options *options, struct error *err)
{
	const uint64_t top_frequency = event_host_top_frequency(&list->details->host);

	list->details->options = *options;
	list->details->completing = true;
	if (check_period(options, err) < 0 || limit_frequency(list, top_frequency, err) < 0 ||
	    bpf_objects_load(list, err) < 0 || add_default_event(list, err) < 0 ||
	    (options->off_cpu && off_cpu_add_events(list, err) < 0) || add_tracking_event(list, err) < 0 ||
	    sort_by_role(list, err) < 0)
		return err->code;
	for (size_t leader = 0; leader < list->count; leader = event_list_group_end(list, leader))
		if (split_if_weak(list, leader, top_frequency, err) < 0 || ratio_apply(list, leader, err) < 0 ||
		    complete_group(list, leader, top_frequency, err) < 0)
			return err->code;
	make_trailers_alike(list);
	return 0;
}
