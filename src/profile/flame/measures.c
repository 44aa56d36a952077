#include "profile/flame/measures.h"

#include "base/container/dictionary.h"

#include <errno.h>
#include <stdlib.h>

#define MODIFIERS "ukhIGHpPSDWeb"

enum {
	HAS_IDLE = 1,
	HAS_OTHERS = 2
};

/* From the closest match to the loosest. */
enum likeness {
	SAME_NAME,
	SAME_BUT_FOR_MODIFIERS,
	SAME_KIND_OF_TIME,
	LIKENESS_COUNT
};

/* The entry that alike events share. NULL if the event has none, or if out of memory. */
static struct entry *find_alike(struct dictionary *keys, const struct profile_event *event, enum likeness likeness)
{
	const char *colon = strrchr(event->name, ':');

	if (likeness == SAME_KIND_OF_TIME)
		return event->counts_ns ? dictionary_add(keys, &event->is_wait, sizeof(event->is_wait)) : NULL;
	if (likeness == SAME_BUT_FOR_MODIFIERS && colon && !colon[1 + strspn(colon + 1, MODIFIERS)])
		return dictionary_add(keys, event->name, (size_t)(colon - event->name));
	return dictionary_add(keys, event->name, strlen(event->name));
}

/* Gives each measure that lacks an event of A one that no other has. Returns false if out of memory. */
static bool pair_events(struct measures *measures, const struct profile *profile, enum likeness likeness, bool *taken)
{
	struct dictionary keys = { 0 };

	for (uint32_t i = measures->count; i--;) {
		struct measure *measure = &measures->list[i];
		struct entry *entry = find_alike(&keys, &profile->events[measure->events[SIDE_B][0]], likeness);

		if (entry && measure->events[SIDE_A][0] == NO_EVENT)
			entry->pointer = measure;
	}
	for (uint32_t i = 0; i < profile->event_count; i++) {
		const struct profile_event *event = &profile->events[i];

		if (!event->samples || !event->is_baseline || taken[i])
			continue;

		struct entry *entry = find_alike(&keys, event, likeness);
		struct measure *measure = entry ? entry->pointer : NULL;
		if (measure && measure->counts_ns == event->counts_ns) {
			measure->events[SIDE_A][0] = i;
			entry->pointer = NULL;
			taken[i] = true;
		}
	}

	const bool failed = keys.failed;
	dictionary_free(&keys);
	return !failed;
}

static bool keep_pairs(struct measures *measures, const struct profile *profile)
{
	bool *taken = calloc(profile->event_count + 1, sizeof(*taken));
	bool is_sound = taken;
	uint32_t kept = 0;

	for (enum likeness likeness = SAME_NAME; likeness < LIKENESS_COUNT && is_sound; likeness++)
		is_sound = pair_events(measures, profile, likeness, taken);
	for (uint32_t i = 0; i < measures->count; i++) {
		if (measures->list[i].events[SIDE_A][0] != NO_EVENT)
			measures->list[kept++] = measures->list[i];
	}
	measures->count = kept;
	free(taken);
	return is_sound;
}

static bool mark_idle(struct measures *measures, const struct profile *profile)
{
	uint8_t *tasks = calloc(profile->event_count + 1, sizeof(*tasks));

	if (!tasks)
		return false;
	for (uint32_t i = 0; i < profile->cells.count; i++) {
		const struct profile_thread *thread = profile_thread(profile, profile_cell(profile, i)->thread);

		tasks[thread->event] |= thread->is_idle ? HAS_IDLE : HAS_OTHERS;
	}
	for (struct measure *measure = measures->list; measure < measures->list + measures->count; measure++) {
		const uint32_t a = measure->events[SIDE_A][0], b = measure->events[SIDE_B][0];
		const uint8_t in_b = tasks[b], in_a = a == NO_EVENT ? in_b : tasks[a];

		measure->has_idle = ((in_a | in_b) & HAS_IDLE) && (in_a & in_b & HAS_OTHERS);
	}
	free(tasks);
	return true;
}

static const struct measure *find_time(const struct measures *measures, bool is_wait)
{
	for (uint32_t i = 0; i < measures->count; i++) {
		if (measures->list[i].counts_ns && measures->list[i].is_wait == is_wait)
			return &measures->list[i];
	}
	return NULL;
}

/* Returns false if there is none. */
static bool add_sum(struct measures *measures)
{
	const struct measure *on = find_time(measures, false), *off = find_time(measures, true);

	if (!on || !off)
		return false;
	measures->list[measures->count++] = (struct measure){
		.events = { { on->events[SIDE_A][0], off->events[SIDE_A][0] },
			    { on->events[SIDE_B][0], off->events[SIDE_B][0] } },
		.counts_ns = true,
		.has_idle = on->has_idle || off->has_idle,
	};
	return true;
}

int measures_find(struct measures *out, const struct profile *profile, bool is_diff, bool prefers_sum)
{
	*out = (struct measures){ .list = calloc(profile->event_count + 1, sizeof(*out->list)) };
	if (!out->list)
		return -ENOMEM;
	for (uint32_t i = 0; i < profile->event_count; i++) {
		const struct profile_event *event = &profile->events[i];

		if (event->samples && !event->is_baseline)
			out->list[out->count++] = (struct measure){
				.name = event->name,
				.events = { { NO_EVENT, NO_EVENT }, { i, NO_EVENT } },
				.counts_ns = event->counts_ns,
				.is_wait = event->is_wait,
			};
	}
	if ((is_diff && !keep_pairs(out, profile)) || !mark_idle(out, profile))
		return -ENOMEM;
	while (out->first + 1 < out->count && out->list[out->first].is_wait)
		out->first++;
	if (add_sum(out) && prefers_sum)
		out->first = out->count - 1;
	return 0;
}
