#include "profile/profile.h"

#include "base/time/clock.h"

#include <stdlib.h>

#define FIRST_SLICE_NS (NS_PER_MS / 8)
#define LOOK_AHEAD 16 /* cells */
#define CELL_KEY_SIZE offsetof(struct profile_cell, samples)

void profile_clear(struct profile *profile)
{
	intern_free(&profile->frames);
	stack_tree_free(&profile->stacks);
	intern_free(&profile->threads);
	intern_free(&profile->cells);
	intern_free(&profile->losses);
	free(profile->events);
	*profile = (struct profile){ .details = profile->details, .edition = profile->edition + 1 };
}

struct profile_event *profile_grow_events(struct profile *profile, uint32_t number)
{
	const size_t count = 2 * (size_t)number + 1;
	struct profile_event *events = reallocarray(profile->events, count, sizeof(*events));
	if (!events) {
		profile->failed = true;
		return NULL;
	}
	memset(events + profile->event_count, 0, (count - profile->event_count) * sizeof(*events));
	profile->events = events;
	profile->event_count = count;
	return &events[number];
}

static ALWAYS_INLINE uint32_t add_to_cell(struct intern *cells, const struct profile_cell *part)
{
	const uint32_t number = intern_add(cells, part, CELL_KEY_SIZE, sizeof(*part));

	if (UNLIKELY(number == INTERN_FAILED))
		return number;

	struct profile_cell *cell = (struct profile_cell *)cells->items + number;
	cell->samples += part->samples;
	cell->period += part->period;
	return number;
}

static void join_slices(struct intern *cells, uint32_t shift)
{
	const uint32_t count = cells->count;

	intern_restart(cells);
	for (uint32_t i = 0; i < count; i++) {
		const struct profile_cell *items = cells->items;
		struct profile_cell cell = items[i], ahead = items[min_u64(i + LOOK_AHEAD, count - 1)];

		ahead.slice >>= shift;
		intern_prefetch(cells, &ahead, CELL_KEY_SIZE);
		cell.slice >>= shift;
		add_to_cell(cells, &cell);
	}
}

/* Lengthens the slices until they are few enough for the time that the profile spans. */
static void fit_slices(struct profile *profile)
{
	const uint64_t span_ns = profile->last_ns - profile->first_ns;
	uint32_t shift = 0;

	if (!profile->slice_ns)
		profile->slice_ns = FIRST_SLICE_NS;
	while (span_ns / (PROFILE_MAX_SLICES - 1) >= profile->slice_ns << shift)
		shift++;
	if (!shift && profile->cells.count >= PROFILE_MANY_CELLS &&
	    span_ns / PROFILE_MIN_SLICES / 2 >= profile->slice_ns)
		shift = 1;
	if (LIKELY(!shift))
		return;
	profile->slice_ns <<= shift;
	join_slices(&profile->cells, shift);
	join_slices(&profile->losses, shift);
}

/* Counts the time from start_ns that lies before the cell's slice, and leaves the rest in the cell. */
static void spread_wait(struct profile *profile, struct profile_cell *last, uint64_t start_ns)
{
	struct profile_cell part = { last->stack, last->thread, start_ns / profile->slice_ns, 0, 0 };

	for (; part.slice < last->slice; part.slice++) {
		part.period = (part.slice + 1) * profile->slice_ns - start_ns;
		add_to_cell(&profile->cells, &part);
		start_ns += part.period;
		last->period -= part.period;
	}
}

uint32_t profile_count(struct profile *profile, uint32_t stack, uint32_t thread, uint64_t time_ns, uint64_t period)
{
	if (UNLIKELY(thread == INTERN_FAILED))
		return INTERN_FAILED;

	struct profile_event *event = &profile->events[profile_thread(profile, thread)->event];
	struct profile_cell cell = { stack, thread, 0, 1, period };
	const uint64_t start_ns = profile_count_event(profile, event, time_ns, period);

	if (profile->details & DETAIL_TIME) {
		fit_slices(profile);
		cell.slice = time_ns / profile->slice_ns;
		if (start_ns != time_ns)
			spread_wait(profile, &cell, start_ns);
	}
	return add_to_cell(&profile->cells, &cell);
}

void profile_prefetch(const struct profile *profile, uint32_t stack, uint32_t thread, uint64_t time_ns)
{
	const struct profile_cell cell = { stack, thread, profile->slice_ns ? time_ns / profile->slice_ns : 0, 0, 0 };

	intern_prefetch(&profile->cells, &cell, CELL_KEY_SIZE);
}

void profile_mark_loss(struct profile *profile, uint64_t time_ns)
{
	if (!(profile->details & DETAIL_TIME) || !time_ns)
		return;
	fit_slices(profile);
	add_to_cell(&profile->losses, &(struct profile_cell){ .slice = time_ns / profile->slice_ns });
}
