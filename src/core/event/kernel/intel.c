#include "core/event/kernel/intel.h"

#include "core/event/source/pmu.h"

#define CONFIG_SLOTS 0x0400
#define CONFIG_MEM_LOADS_AUX 0x8203
#define CONFIG_FIRST_METRIC 0x8000
#define METRIC_INDEX_BITS UINT64_C(0x0700)

/* Other processors use the same codes for other events, so only the PMU's alias tells what one means. */
static bool is_code_of(const struct event_host *host, const struct perf_event_attr *attr, uint64_t config,
		       const char *alias)
{
	struct error ignored;
	struct pmu pmu;

	if (attr->type != PERF_TYPE_RAW || attr->config != config)
		return false;
	return (pmu_load(host, "cpu", &pmu, &ignored) == 0 || pmu_load(host, "cpu_core", &pmu, &ignored) == 0) &&
	       pmu_has_alias(&pmu, alias);
}

static bool is_slots(const struct event_host *host, const struct perf_event_attr *attr)
{
	return is_code_of(host, attr, CONFIG_SLOTS, "slots");
}

bool intel_is_topdown_metric(const struct event_host *host, const struct perf_event_attr *attr)
{
	return is_code_of(host, attr, CONFIG_FIRST_METRIC | (attr->config & METRIC_INDEX_BITS), "slots");
}

/* Returns `end` if there is none. */
static size_t find_topdown_metric(const struct event_list *list, size_t first, size_t end)
{
	while (first < end && !intel_is_topdown_metric(&list->details->host, &list->events[first].attr))
		first++;
	return first;
}

/* It takes the modifiers of the metric, as in perf. */
static int add_slots(struct event_list *list, size_t metric, struct error *err)
{
	const char *name = list->events[metric].details->core_type ? "cpu_core/slots/" : "slots";
	struct event *slots = event_list_append(list, name, PERF_TYPE_RAW, CONFIG_SLOTS, err);

	if (!slots)
		return err->code;

	const struct event_details *model = list->events[metric].details;

	slots->attr = list->events[metric].attr;
	slots->attr.config = CONFIG_SLOTS;
	slots->details->position = model->position;
	slots->details->has_chosen_host = model->has_chosen_host;
	slots->details->reads_counters = model->reads_counters;
	return 0;
}

int intel_put_slots_first(struct event_list *list, size_t first, bool may_reorder, struct error *err)
{
	const size_t end = list->count, metric = find_topdown_metric(list, first, end);
	size_t at = first;

	if (metric == end)
		return 0;
	while (at < end && !is_slots(&list->details->host, &list->events[at].attr))
		at++;
	if (at == end && add_slots(list, metric, err) < 0)
		return err->code;
	if (at == end || may_reorder)
		event_list_promote(list, at, first);
	return 0;
}

size_t intel_choose_sampler(const struct event_list *list, size_t leader)
{
	const struct event_host *host = &list->details->host;
	const struct perf_event_attr *attr = &list->events[leader].attr;
	const size_t end = event_list_group_end(list, leader);

	if (!is_code_of(host, attr, CONFIG_MEM_LOADS_AUX, "mem-loads-aux") &&
	    !(is_slots(host, attr) && find_topdown_metric(list, leader, end) < end))
		return leader;
	for (size_t i = leader + 1; i < end; i++)
		if (!intel_is_topdown_metric(host, &list->events[i].attr))
			return i;
	return leader;
}

/* The conditions for large PEBS. Each kernel allows it more fields, so only those that none can allow rule it out. */
static bool may_batch_samples(const struct perf_event_attr *attr)
{
	const uint64_t need_an_interrupt = PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_STACK_USER | PERF_SAMPLE_RAW;

	return event_is_counted_by_hardware(attr) && attr->precise_ip && attr->sample_period && !attr->freq &&
	       !attr->use_clockid && !attr->wakeup_events && !(attr->sample_type & need_an_interrupt);
}

bool event_list_may_batch_samples(const struct event_list *list)
{
	for (size_t i = 0; i < list->count; i++)
		if (may_batch_samples(&list->events[i].attr))
			return true;
	return false;
}
