/*
 * parse.c - turns the text of one -e into events: looks each name up, then applies terms, modifiers and grouping.
 */
#include "core/event/bpf/objects.h"
#include "core/event/kernel/intel.h"
#include "core/event/placement.h"
#include "core/event/source/source.h"
#include "core/event/syntax/modifiers.h"
#include "core/event/syntax/terms.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>

/* The cheapest come first. */
static int (*const sources[])(struct lookup *lookup, struct error *err) = {
	source_builtin, source_breakpoint, source_pmu, source_pmu_alias, source_tracepoint, source_vendor,
};

/* A name that ends in letters such as :up is read as having modifiers, and failing that as a whole. */
static int ask_sources(struct lookup *lookup, char bare[static PATH_MAX], struct error *err)
{
	const struct event_spec *spec = lookup->spec;
	const char *colon = spec->has_terms ? NULL : strrchr(spec->name, ':');
	const bool may_split = colon && modifiers_recognised(colon + 1);
	int rc = LOOKUP_UNKNOWN;

	snprintf(bare, PATH_MAX, "%.*s", may_split ? (int)(colon - spec->name) : PATH_MAX - 1, spec->name);
	for (size_t i = 0; rc == LOOKUP_UNKNOWN && i < ARRAY_SIZE(sources); i++) {
		lookup->name = bare;
		lookup->modifiers = may_split ? colon + 1 : spec->modifiers;
		rc = sources[i](lookup, err);
		if (rc == LOOKUP_UNKNOWN && may_split) {
			lookup->name = spec->name;
			lookup->modifiers = NULL;
			rc = sources[i](lookup, err);
		}
	}
	if (rc != LOOKUP_UNKNOWN)
		return rc;
	lookup->name = bare;
	return source_refuse_unknown(lookup, err);
}

static int finish_event(const struct lookup *lookup, struct event *event, bool leads, struct error *err)
{
	const struct term_list *terms = &lookup->spec->terms;

	for (size_t i = 0; !lookup->terms_applied && i < terms->count; i++)
		if (term_apply(event, &terms->items[i], err) < 0)
			return err->code;
	event->cpu_wide = event_is_software(&event->attr, PERF_COUNT_SW_BPF_OUTPUT);
	if (!event->details->has_chosen_host)
		event->attr.exclude_guest = !lookup->modifiers;
	if (!lookup->modifiers)
		return 0;
	if (!leads && strpbrk(lookup->modifiers, "De"))
		return error_set_kind(
			err, ERROR_USAGE, -EINVAL,
			"the modifiers D and e concern a whole group; move them from '%s' to after the '}'",
			event->name);
	return modifiers_apply(event, lookup->modifiers, leads, err);
}

/* One attempt at a group. A hybrid CPU takes one for each kind of core, if any member depends on the core. */
struct round {
	struct event_list *list;
	const struct group_spec *group;
	size_t first; /* the index of its first event */
	size_t core;
	bool per_core;
};

static int add_member(struct round *round, const struct event_spec *spec, struct error *err)
{
	struct event_list *list = round->list;
	struct lookup lookup = { .list = list, .spec = spec, .core = round->core };
	const size_t start = list->count;
	char bare_name[PATH_MAX];

	if (spec->is_object)
		return error_set_kind(
			err, ERROR_USAGE, -EINVAL,
			"the BPF object %s can be neither in a group nor a trigger; give it an -e of its own",
			spec->name);

	int rc = ask_sources(&lookup, bare_name, err);

	round->per_core |= lookup.per_core;
	for (size_t i = start; rc == LOOKUP_FOUND && i < list->count; i++) {
		if (finish_event(&lookup, &list->events[i], !round->group->braced || i == round->first, err) < 0)
			return err->code;
		list->events[i].details->position = list->details->position_count + i - round->first;
		rc = placement_finish(list, &list->events[i], err);
	}
	return rc;
}

/* As in perf, members with :R come after those without. */
static void put_retire_latency_last(struct event_list *list, size_t first)
{
	size_t to = first;

	for (size_t i = first; i < list->count; i++) {
		if (list->events[i].details->with_retire_latency)
			continue;
		if (to == first)
			event_list_promote(list, i, first);
		else
			event_list_move_back(list, i, to);
		to++;
	}
}

static int order_group(const struct round *round, struct error *err)
{
	struct event_list *list = round->list;
	bool may_reorder = !round->group->modifiers || !strchr(round->group->modifiers, 'X');

	for (size_t i = round->first; i < list->count; i++)
		may_reorder &= !list->events[i].details->keeps_place;
	if (may_reorder)
		put_retire_latency_last(list, round->first);
	return intel_put_slots_first(list, round->first, may_reorder, err);
}

static int bind_group(const struct round *round, struct error *err)
{
	if (order_group(round, err) < 0)
		return err->code;

	const struct group_spec *group = round->group;
	struct event *events = round->list->events;

	for (size_t i = round->first; i < round->list->count; i++) {
		events[i].leader = round->first;
		if (events[i].cpu_wide)
			return error_set_kind(
				err, ERROR_USAGE, -EINVAL,
				"'%s' takes BPF output and cannot be in a group; move it out of the braces",
				events[i].name);
		if (group->modifiers && modifiers_apply(&events[i], group->modifiers, i == round->first, err) < 0)
			return err->code;
	}
	if (event_set_text(&events[round->first].group_name, err, "%s", group->name ? group->name : "{anon_group}") < 0)
		return err->code;
	return placement_share(round->list, round->first, err);
}

static int add_round(struct round *round, struct error *err)
{
	int rc = LOOKUP_FOUND;

	round->first = round->list->count;
	for (size_t i = 0; rc == LOOKUP_FOUND && i < round->group->count; i++)
		rc = add_member(round, &round->group->members[i], err);
	if (rc == LOOKUP_FOUND && round->group->braced)
		rc = bind_group(round, err);
	if (rc == LOOKUP_OTHER_CORE)
		event_list_truncate(round->list, round->first);
	return rc;
}

static int add_item(struct event_list *list, const struct group_spec *group, enum event_role role, struct error *err)
{
	struct round round = { .list = list, .group = group };
	const size_t start = list->count;

	if (group->members[0].is_object && !group->braced && role == EVENT_SAMPLING)
		return bpf_objects_add(list, &group->members[0], err);
	do {
		if (add_round(&round, err) < 0)
			return err->code;
	} while (round.per_core && ++round.core < list->details->core_count);
	if (list->count == start && !group->braced)
		return error_set_kind(
			err, ERROR_USAGE, -EINVAL,
			"'%s' counts on none of the online CPUs in its cpu term; name others, or leave it out",
			group->members[0].text);
	if (list->count == start)
		return error_set_kind(
			err, ERROR_USAGE, -EINVAL,
			"the group of '%s' has events that count on different CPUs; make a group for each PMU",
			group->members[0].text);
	for (size_t i = start; i < list->count; i++) {
		list->events[i].role = role;
		if (role == EVENT_SAMPLING && list->events[i].details->position >= list->details->position_count)
			list->details->position_count = list->events[i].details->position + 1;
	}
	return 0;
}

int event_list_parse(struct event_list *list, const char *text, enum event_role role, struct error *err)
{
	const size_t start = list->count;
	int rc = 0;

	if (strnlen(text, EVENT_TEXT_LIMIT + 1) > EVENT_TEXT_LIMIT)
		return error_set_kind(err, ERROR_USAGE, -E2BIG,
				      "an event list is longer than %d bytes; use wildcards, or several -e",
				      EVENT_TEXT_LIMIT);
	for (const char *cursor = text; rc == 0 && cursor;) {
		struct group_spec group;

		rc = spec_parse_item(&cursor, &group, err);
		if (rc == 0)
			rc = add_item(list, &group, role, err);
		spec_free(&group);
	}
	if (rc < 0) {
		event_list_truncate(list, start);
	} else if (role == EVENT_SAMPLING) {
		list->details->last_start = start;
		list->details->last_end = list->count;
	}
	return rc;
}
