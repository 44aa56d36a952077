#include "core/event/kernel/ratio.h"

#include "core/event/source/pmu.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>

#define MASK_BITS 64

static bool is_on_core(const struct event *event)
{
	const uint32_t type = event->attr.type;

	return type == PERF_TYPE_HARDWARE || type == PERF_TYPE_HW_CACHE || type == PERF_TYPE_RAW ||
	       type == event->details->core_type;
}

/* The period that its terms or -c give it; 0 if it would have a frequency. */
static uint64_t given_period(const struct event_options *options, const struct event *event)
{
	const struct event_overrides *own = &event->details->overrides;

	return event_has_own_rate(options, event) ? own->period : options->period;
}

static void set_period(struct event *event, uint64_t period)
{
	struct event_overrides *own = &event->details->overrides;

	own->period = period;
	own->frequency = 0;
	own->only_counts = own->rate_is_default = false;
}

static int refuse(const struct event *event, const char *why, struct error *err)
{
	return error_set_kind(err, ERROR_BAD_VALUE, -EINVAL, "the ratio-to-prev of '%.200s' %s", event->name, why);
}

/* If both have a period, that of the previous event wins. */
static int set_periods(const struct event_options *options, struct event *previous, struct event *event,
		       struct error *err)
{
	const double ratio = event->details->overrides.ratio_to_previous;
	const uint64_t before = given_period(options, previous), own = given_period(options, event);
	const double derived = before ? (double)before * ratio : (double)own / ratio;

	if (!before && !own)
		return refuse(event, "needs a period; give it or the event before it a period term, or use -c", err);
	if (derived < 1 || derived >= (double)INT64_MAX)
		return refuse(event, "makes a period below 1, or too large a one; change the ratio or the period", err);
	set_period(previous, before ? before : (uint64_t)derived);
	set_period(event, before ? (uint64_t)derived : own);
	return 0;
}

/* Returns -ENOENT if the event's PMU has no such field. */
static int set_mask(struct event_list *list, struct event *event, uint64_t mask, struct error *err)
{
	char key[] = "acr_mask", value[24];
	struct pmu pmu;
	int rc = pmu_load(&list->details->host, "cpu", &pmu, err);

	for (size_t i = 0; rc == -ENOENT && i < list->details->core_count; i++) {
		pmu = *pmu_core(list, i);
		if (pmu.type == event->details->core_type)
			rc = 0;
	}
	snprintf(value, sizeof(value), "%" PRIu64, mask);
	return rc < 0 ? rc : pmu_set_field(&pmu, &(struct event_term){ key, value }, &event->attr, err);
}

/*
 * Bit N of a mask has the event's counter reloaded when the group's Nth member overflows. Both are reloaded when the
 * later one does, so the previous one takes a sample only if it reaches its period first.
 */
static int set_masks(struct event_list *list, struct event *event, size_t place, struct error *err)
{
	struct event *previous = event - 1;
	const uint64_t bit = UINT64_C(1) << place;
	const bool is_taken = previous->attr.config2 != 0;
	int rc = is_taken ? -ENOENT : set_mask(list, previous, bit, err);

	if (rc == 0)
		rc = set_mask(list, event, bit | bit >> 1, err);
	if (rc != -ENOENT)
		return rc;
	notify(&list->details->notifier, NOTE_WARNING, "the ratio-to-prev of '%s' only sets periods, as %s",
	       event->name,
	       is_taken ? "the event before it has an acr_mask already" : "its PMU cannot reload counters (acr_mask)");
	return 0;
}

int ratio_apply(struct event_list *list, size_t leader, struct error *err)
{
	const size_t end = event_list_group_end(list, leader);

	for (size_t i = leader; i < end; i++) {
		struct event *event = &list->events[i];

		if (event->details->overrides.ratio_to_previous <= 0)
			continue;
		if (i == leader || i - leader >= MASK_BITS || !is_on_core(event) || !is_on_core(event - 1))
			return refuse(event,
				      "needs two hardware events, one after the other in a group; "
				      "write '{instructions,cycles/period=100000,ratio-to-prev=0.5/}'",
				      err);
		if (set_periods(&list->details->options, event - 1, event, err) < 0 ||
		    set_masks(list, event, i - leader, err) < 0)
			return err->code;
	}
	return 0;
}
