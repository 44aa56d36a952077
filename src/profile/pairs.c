#include "profile/pairs.h"

#include "base/container/buf.h"
#include "base/container/dictionary.h"
#include "base/time/clock.h"

#include <errno.h>
#include <inttypes.h>
#include <linux/perf_event.h>
#include <stdlib.h>

/* Appends a text that is equal for events that belong together. */
typedef void event_key(const struct profile_event *event, struct buf *out);

static void key_by_name(const struct profile_event *event, struct buf *out)
{
	buf_printf(out, "%s", event->name);
}

/* A tracepoint's number differs between boots, and its name has a colon of its own. */
static void key_by_kind(const struct profile_event *event, struct buf *out)
{
	size_t length = strcspn(event->name, ":/");

	if (event->type != PERF_TYPE_TRACEPOINT) {
		buf_printf(out, "%" PRIu32 " %" PRIu64, event->type, event->config);
		return;
	}
	if (event->name[length] == ':')
		length += 1 + strcspn(event->name + length + 1, ":/");
	buf_append(out, event->name, length);
}

static bool is_free(const struct profile *profile, const uint32_t *partners, uint32_t event, bool is_baseline)
{
	return profile->events[event].samples && profile->events[event].is_baseline == is_baseline &&
	       partners[event] == NO_PAIR;
}

/* Of several events with one key, each side's Nth go together. `next` has room for a list of them. */
static bool join_by_key(const struct profile *profile, event_key *key_of, uint32_t *partners, uint32_t *next)
{
	struct dictionary first = { 0 }; /* `samples` is one of B's events, plus one */
	struct buf key = { 0 };

	for (uint32_t i = (uint32_t)profile->event_count; i--;) {
		if (!is_free(profile, partners, i, false))
			continue;
		buf_truncate(&key, 0);
		key_of(&profile->events[i], &key);

		struct dictionary_entry *entry = dictionary_add(&first, buf_text(&key), key.size);
		if (entry) {
			next[i] = (uint32_t)entry->samples;
			entry->samples = i + 1;
		}
	}
	for (uint32_t i = 0; i < profile->event_count; i++) {
		if (!is_free(profile, partners, i, true))
			continue;
		buf_truncate(&key, 0);
		key_of(&profile->events[i], &key);

		struct dictionary_entry *entry = dictionary_find(&first, buf_text(&key), key.size);
		if (entry && entry->samples) {
			partners[i] = (uint32_t)entry->samples - 1;
			partners[partners[i]] = i;
			entry->samples = next[partners[i]];
		}
	}

	const bool has_failed = first.failed || key.failed;
	dictionary_free(&first);
	buf_free(&key);
	return !has_failed;
}

/* cycles and cpu-clock both show where the CPU's time goes. */
static bool follows_time(const struct profile_event *event)
{
	return event->counts_ns || (event->type == PERF_TYPE_HARDWARE && event->config == PERF_COUNT_HW_CPU_CYCLES);
}

/* Returns A's event, or NO_PAIR. Beside other pairs, two events are only joined if both stand for time. */
static uint32_t join_last_two(const struct profile *profile, uint32_t *partners)
{
	uint32_t last[2] = { 0 }, left[2] = { 0 };
	bool has_pairs = false;

	for (uint32_t i = 0; i < profile->event_count; i++) {
		const enum side side = profile->events[i].is_baseline ? SIDE_A : SIDE_B;

		has_pairs |= partners[i] != NO_PAIR;
		if (is_free(profile, partners, i, side == SIDE_A)) {
			last[side] = i;
			left[side]++;
		}
	}
	if (left[SIDE_A] != 1 || left[SIDE_B] != 1)
		return NO_PAIR;

	const struct profile_event *a = &profile->events[last[SIDE_A]], *b = &profile->events[last[SIDE_B]];
	if (a->is_wait != b->is_wait || (has_pairs && !(follows_time(a) && follows_time(b))))
		return NO_PAIR;
	partners[last[SIDE_A]] = last[SIDE_B];
	partners[last[SIDE_B]] = last[SIDE_A];
	return last[SIDE_A];
}

static struct pair make_pair(const struct profile *profile, uint32_t a, uint32_t b, bool is_one_kind)
{
	const struct profile_event *events[] = { &profile->events[a], &profile->events[b] };
	const uint64_t spans_ns[] = { profile->baseline.span_ns, profile->side.span_ns };
	const bool counts_ns = events[SIDE_A]->counts_ns && events[SIDE_B]->counts_ns;
	const bool has_one_unit = counts_ns || (is_one_kind && events[SIDE_A]->counts_ns == events[SIDE_B]->counts_ns);
	struct pair pair = {
		a, b, BASIS_SHARE, !counts_ns && !(events[SIDE_A]->period && events[SIDE_B]->period), { 0 }
	};

	if (has_one_unit && profile->baseline.is_whole_command && profile->side.is_whole_command)
		pair.basis = BASIS_TOTAL;
	else if (has_one_unit && spans_ns[SIDE_A] && spans_ns[SIDE_B])
		pair.basis = BASIS_PER_SECOND;
	for (enum side side = SIDE_A; side <= SIDE_B; side++) {
		const uint64_t weight = pair_weight(&pair, events[side]->samples, events[side]->period);

		pair.scale[side] = pair.basis == BASIS_TOTAL	    ? 1
				   : pair.basis == BASIS_PER_SECOND ? (double)NS_PER_S / (double)spans_ns[side]
								    : 1 / (double)max_u64(weight, 1);
	}
	return pair;
}

static void list_pairs(struct pairs *pairs, const struct profile *profile, uint32_t *partners)
{
	const uint32_t unlike = join_last_two(profile, partners);

	for (uint32_t i = 0; i < profile->event_count; i++) {
		if (!profile->events[i].is_baseline || partners[i] == NO_PAIR)
			continue;
		pairs->of_event[i] = pairs->of_event[partners[i]] = (uint32_t)pairs->count;
		pairs->list[pairs->count++] = make_pair(profile, i, partners[i], i != unlike);
	}
}

int pairs_make(struct pairs *out, const struct profile *profile)
{
	const size_t room = profile->event_count + 1;
	uint32_t *partners = calloc(2 * room, sizeof(*partners));
	int rc = -ENOMEM;

	*out = (struct pairs){ calloc(room, sizeof(struct pair)), 0, calloc(room, sizeof(uint32_t)) };
	if (partners && out->list && out->of_event) {
		for (size_t i = 0; i < room; i++)
			partners[i] = out->of_event[i] = NO_PAIR;
		if (join_by_key(profile, key_by_name, partners, partners + room) &&
		    join_by_key(profile, key_by_kind, partners, partners + room)) {
			list_pairs(out, profile, partners);
			rc = 0;
		}
	}
	free(partners);
	return rc;
}

void pairs_free(struct pairs *pairs)
{
	free(pairs->list);
	free(pairs->of_event);
}
