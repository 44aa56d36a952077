#include "profile/flame/measures.h"

#include <errno.h>
#include <stdlib.h>

enum {
	HAS_IDLE = 1,
	HAS_OTHERS = 2
};

static bool lacks_periods(const struct profile *profile, uint32_t event)
{
	return event != NO_EVENT && !profile->events[event].period && !profile->events[event].is_wait;
}

static void add_pair(struct measures *measures, const struct profile *profile, const struct pair *pair)
{
	struct measure *measure = &measures->list[measures->count++];

	measure->basis = pair->basis;
	measure->is_wait = profile->events[pair->b].is_wait;
	measure->counts_samples = lacks_periods(profile, pair->a) || lacks_periods(profile, pair->b);
	for (enum side side = SIDE_A; side <= SIDE_B; side++) {
		const uint32_t event = side == SIDE_A ? pair->a : pair->b;

		measure->sides[side] =
			(struct measure_side){ .events = { event, NO_EVENT }, .scale = pair->scale[side] };
		if (event != NO_EVENT) {
			measure->sides[side].name = profile->events[event].name;
			measure->sides[side].counts_ns = profile->events[event].counts_ns && !measure->counts_samples;
		}
	}
}

static bool add_pairs(struct measures *measures, const struct profile *profile)
{
	struct pairs pairs;
	const bool is_made = pairs_make(&pairs, profile) == 0;

	for (size_t i = 0; is_made && i < pairs.count; i++)
		add_pair(measures, profile, &pairs.list[i]);
	pairs_free(&pairs);
	return is_made;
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
		const uint32_t a = measure->sides[SIDE_A].events[0], b = measure->sides[SIDE_B].events[0];
		const uint8_t in_b = tasks[b], in_a = a == NO_EVENT ? in_b : tasks[a];

		measure->has_idle = ((in_a | in_b) & HAS_IDLE) && (in_a & in_b & HAS_OTHERS);
	}
	free(tasks);
	return true;
}

static const struct measure *find_time(const struct measures *measures, bool is_wait)
{
	for (uint32_t i = 0; i < measures->count; i++) {
		const struct measure_side *a = &measures->list[i].sides[SIDE_A], *b = &measures->list[i].sides[SIDE_B];

		if (b->counts_ns && (a->counts_ns || !a->name) && measures->list[i].is_wait == is_wait)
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

	struct measure *sum = &measures->list[measures->count++];
	*sum = *on;
	sum->has_idle |= off->has_idle;
	for (enum side side = SIDE_A; side <= SIDE_B; side++) {
		sum->sides[side].name = NULL;
		sum->sides[side].events[1] = off->sides[side].events[0];
	}
	return true;
}

int measures_find(struct measures *out, const struct profile *profile, bool is_diff, bool prefers_sum)
{
	*out = (struct measures){ .list = calloc(profile->event_count + 1, sizeof(*out->list)) };
	if (!out->list)
		return -ENOMEM;
	for (uint32_t i = 0; i < profile->event_count && !is_diff; i++) {
		if (profile->events[i].samples)
			add_pair(out, profile, &(struct pair){ .a = NO_EVENT, .b = i, .basis = BASIS_SHARE });
	}
	if ((is_diff && !add_pairs(out, profile)) || !mark_idle(out, profile))
		return -ENOMEM;
	while (out->first + 1 < out->count && out->list[out->first].is_wait)
		out->first++;
	if (add_sum(out) && prefers_sum)
		out->first = out->count - 1;
	return 0;
}
