#include "core/event/placement.h"

#include <errno.h>
#include <stdlib.h>

/* In these three, a NULL set stands for every CPU. */
static bool allows(const struct cpu_set *set, uint32_t cpu)
{
	return !set || cpu_set_has(set, cpu);
}

static int replace(struct cpu_set **set, const struct cpu_set *cpus, struct error *err)
{
	if (!*set)
		*set = malloc(sizeof(**set));
	if (!*set)
		return error_no_memory(err);
	**set = *cpus;
	return 0;
}

static int narrow(struct cpu_set **set, const struct cpu_set *cpus, struct error *err)
{
	if (!cpus)
		return 0;
	if (!*set)
		return replace(set, cpus, err);
	for (size_t word = 0; word < ARRAY_SIZE(cpus->words); word++)
		(*set)->words[word] &= cpus->words[word];
	return 0;
}

int placement_follow_pmu(struct event *event, const struct pmu *pmu, struct error *err)
{
	if (!pmu->has_cpus)
		return 0;
	event->details->core_type = pmu->is_core ? pmu->type : 0;
	return replace(&event->cpus, &pmu->cpus, err);
}

int placement_bind_to_core(const struct pmu *core, const struct lookup *lookup, struct event *event, struct error *err)
{
	const struct event_spec *spec = lookup->spec;
	const char *slashed = spec->text + strlen(spec->name);
	int rc;

	if (!spec->has_terms)
		rc = event_set_text(&event->name, err, "%s/%s/%s", core->name, lookup->name,
				    lookup->modifiers ? lookup->modifiers : "");
	else if (strcmp(lookup->name, "cpu") == 0)
		rc = event_set_text(&event->name, err, "%s%s", core->name, slashed);
	else
		rc = event_set_text(&event->name, err, "%s/%s%s%s", core->name, lookup->name,
				    spec->terms.count ? "," : "", slashed + 1);
	return rc < 0 ? rc : placement_follow_pmu(event, core, err);
}

int placement_add_cpus(struct event *event, const char *text, struct error *err)
{
	struct cpu_set **confined_to = &event->details->confined_to;
	struct cpu_set cpus;

	if (cpu_set_parse(&cpus, text, err) < 0 || cpu_set_count(&cpus) == 0)
		return error_set_kind(err, ERROR_USAGE, -EINVAL,
				      "the term cpu=%.100s names no CPU; give a number, or a range such as 2-3", text);
	for (size_t word = 0; *confined_to && word < ARRAY_SIZE(cpus.words); word++)
		cpus.words[word] |= (*confined_to)->words[word];
	return replace(confined_to, &cpus, err);
}

static int require_present(const struct event_host *host, const struct event *event, struct error *err)
{
	const struct cpu_set *asked = event->details->confined_to;
	struct cpu_set present;

	if (event_host_cpus(host, "present", &present, err) < 0)
		return err->code;
	for (uint32_t cpu = cpu_set_next(asked, 0); cpu < CPU_LIMIT; cpu = cpu_set_next(asked, cpu + 1))
		if (!cpu_set_has(&present, cpu))
			return error_set_kind(err, ERROR_NO_CPU, -ENODEV,
					      "there is no CPU %u for '%.200s'; give its cpu term one that lscpu lists",
					      cpu, event->name);
	return 0;
}

int placement_finish(const struct event_list *list, struct event *event, struct error *err)
{
	struct event_details *details = event->details;

	/* A PMU that a socket shares opens on any of its CPUs, so a cpu= term replaces the cpumask from sysfs. */
	if (!details->confined_to)
		return !details->core_type && narrow(&details->confined_to, event->cpus, err) < 0 ? err->code
												  : LOOKUP_FOUND;
	if (require_present(&list->details->host, event, err) < 0 ||
	    (details->core_type ? narrow : replace)(&event->cpus, details->confined_to, err) < 0)
		return err->code;
	return cpu_set_count(event->cpus) > 0 ? LOOKUP_FOUND : LOOKUP_OTHER_CORE;
}

static int narrow_to(struct event *event, const struct event *other, struct error *err)
{
	if (other->details->core_type)
		event->details->core_type = other->details->core_type;
	if (narrow(&event->cpus, other->cpus, err) < 0)
		return err->code;
	return narrow(&event->details->confined_to, other->details->confined_to, err);
}

int placement_share(struct event_list *list, size_t first, struct error *err)
{
	struct event *leader = &list->events[first];
	const struct event *end = list->events + list->count;

	for (const struct event *member = leader + 1; member < end; member++) {
		const uint32_t ours = leader->details->core_type, theirs = member->details->core_type;

		if (ours && theirs && ours != theirs)
			return LOOKUP_OTHER_CORE;
		if (narrow_to(leader, member, err) < 0)
			return err->code;
	}
	for (struct event *member = leader + 1; member < end; member++)
		if (narrow_to(member, leader, err) < 0)
			return err->code;
	return leader->details->confined_to && cpu_set_count(leader->cpus) == 0 ? LOOKUP_OTHER_CORE : LOOKUP_FOUND;
}

bool event_may_gain_cpu(const struct event *event, uint32_t cpu)
{
	return event->details->core_type && !cpu_set_has(event->cpus, cpu) && allows(event->details->confined_to, cpu);
}

static int add_cpus_of_core(const struct pmu *pmu, void *context, struct error *err)
{
	const struct event_list *list = context;

	(void)err;
	for (struct event *event = list->events; event < list->events + list->count; event++) {
		if (event->details->core_type != pmu->type)
			continue;
		for (uint32_t cpu = cpu_set_next(&pmu->cpus, 0); cpu < CPU_LIMIT;
		     cpu = cpu_set_next(&pmu->cpus, cpu + 1))
			if (event_may_gain_cpu(event, cpu))
				cpu_set_add(event->cpus, cpu);
	}
	return 0;
}

int event_list_refresh_cpus(struct event_list *list, struct error *err)
{
	list->details->recording = true;
	for (size_t i = 0; i < list->count; i++)
		if (list->events[i].details->core_type)
			return pmu_for_each(&list->details->host, add_cpus_of_core, list, err);
	return 0;
}
