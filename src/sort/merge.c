/*
 * A loser tree over the lanes that have something to give in this round. A key packs the time, counted from the
 * round's oldest record, above the lane's place in the tree, so that one comparison orders two lanes and breaks their
 * tie, and a replay is a branch-free chain of minima and maxima. Each lane's next key is worked out one turn ahead,
 * so that the chain from one winner to the next does not wait for the lane's memory.
 */
#include "sort/merge.h"

#include <errno.h>
#include <stdlib.h>

#define PLACE_BITS 14
#define PLACE_MASK ((UINT64_C(1) << PLACE_BITS) - 1)
#define SPAN_NS (UINT64_C(1) << (63 - PLACE_BITS)) /* six days; a longer round is taken in parts */
#define EXHAUSTED UINT64_MAX
#define PREFETCH_ENTRIES 8

_Static_assert(MERGE_MAX_LANES <= PLACE_MASK + 1, "a key must have room for every place");

struct merge {
	struct lane **lanes;
	size_t lane_count;
	uint64_t horizon_ns;

	struct lane **active; /* by place, in the order of `lanes` */
	size_t active_count;
	size_t leaves;	     /* a power of two */
	uint64_t *losers;    /* [1, leaves) are the tree's inner nodes */
	uint64_t *next_keys; /* by place: the key of the entry after the oldest, if that lies next to it */
	uint64_t *winners;   /* scratch for building it */
	uint64_t winner;
	uint64_t base_ns, limit_ns; /* the times that keys cover */
};

int merge_create(struct merge **out, struct lane *const *lanes, size_t count)
{
	if (count > MERGE_MAX_LANES)
		return -EINVAL;

	const size_t leaves = ceil_pow2(count);
	struct merge *merge = calloc(1, sizeof(*merge));
	if (!merge)
		return -ENOMEM;
	merge->lanes = calloc(leaves, sizeof(struct lane *));
	merge->active = calloc(leaves, sizeof(struct lane *));
	merge->losers = calloc(leaves, sizeof(uint64_t));
	merge->next_keys = calloc(leaves, sizeof(uint64_t));
	merge->winners = calloc(2 * leaves, sizeof(uint64_t));
	if (!merge->lanes || !merge->active || !merge->losers || !merge->next_keys || !merge->winners) {
		merge_destroy(merge);
		return -ENOMEM;
	}
	for (size_t i = 0; i < count; i++)
		merge->lanes[i] = lanes[i];
	merge->lane_count = count;
	merge->winner = EXHAUSTED;
	*out = merge;
	return 0;
}

void merge_destroy(struct merge *merge)
{
	if (!merge)
		return;
	free(merge->lanes);
	free(merge->active);
	free(merge->losers);
	free(merge->next_keys);
	free(merge->winners);
	free(merge);
}

/* The times that keys cover. */
struct window {
	uint64_t base_ns, span_ns;
};

static inline uint64_t key_of(const struct lane_entry *entry, struct window window, uint64_t place)
{
	const uint64_t offset_ns = entry->time_ns - window.base_ns;

	if (LIKELY(offset_ns < window.span_ns))
		return offset_ns << PLACE_BITS | place;
	return entry->time_ns < window.base_ns ? place : EXHAUSTED;
}

static inline uint64_t key_after(const struct lane *lane, const struct lane_entry *entry, struct window window,
				 uint64_t place)
{
	const struct lane_entry *next = lane_neighbour(lane, entry);

	return LIKELY(next) ? key_of(next, window, place) : EXHAUSTED;
}

static struct window window_of(const struct merge *merge)
{
	return (struct window){ merge->base_ns, merge->limit_ns - merge->base_ns };
}

/* Looks at a lane afresh. Returns the key of its oldest entry. */
static uint64_t load_keys(struct merge *merge, size_t place)
{
	struct lane *lane = merge->active[place];
	const struct lane_entry *entry = lane_peek(lane);

	if (!entry)
		return EXHAUSTED;
	merge->next_keys[place] = key_after(lane, entry, window_of(merge), place);
	return key_of(entry, window_of(merge), place);
}

static void choose_active_lanes(struct merge *merge)
{
	merge->active_count = 0;
	merge->base_ns = merge->horizon_ns;
	for (size_t i = 0; i < merge->lane_count; i++) {
		const struct lane_entry *entry = lane_peek(merge->lanes[i]);

		if (entry && entry->time_ns < merge->horizon_ns) {
			merge->active[merge->active_count++] = merge->lanes[i];
			merge->base_ns = min_u64(merge->base_ns, entry->time_ns);
		}
	}
	merge->limit_ns = merge->base_ns + min_u64(merge->horizon_ns - merge->base_ns, SPAN_NS);
}

static void build_tree(struct merge *merge)
{
	uint64_t *winners = merge->winners;

	merge->leaves = ceil_pow2(merge->active_count);
	for (size_t place = 0; place < merge->leaves; place++)
		winners[merge->leaves + place] = place < merge->active_count ? load_keys(merge, place) : EXHAUSTED;
	for (size_t node = merge->leaves - 1; node > 0; node--) {
		winners[node] = min_u64(winners[2 * node], winners[2 * node + 1]);
		merge->losers[node] = max_u64(winners[2 * node], winners[2 * node + 1]);
	}
	merge->winner = winners[1];
}

void merge_release(struct merge *merge)
{
	for (size_t i = 0; i < merge->lane_count; i++)
		lane_release(merge->lanes[i]);
}

void merge_begin(struct merge *merge, uint64_t horizon_ns)
{
	merge->horizon_ns = horizon_ns;
	choose_active_lanes(merge);
	build_tree(merge);
}

size_t merge_pull(struct merge *merge, const struct lane_entry **out, size_t max)
{
	if (merge->winner == EXHAUSTED && merge->limit_ns < merge->horizon_ns)
		merge_begin(merge, merge->horizon_ns);

	struct lane *const *const active = merge->active;
	uint64_t *const losers = merge->losers, *const next_keys = merge->next_keys;
	const struct window window = window_of(merge);
	const size_t leaves = merge->leaves;
	uint64_t winner = merge->winner;
	size_t count = 0;

	while (count < max && winner != EXHAUSTED) {
		const uint64_t place = winner & PLACE_MASK;
		struct lane *lane = active[place];
		const struct lane_entry *entry = lane->popped - 1;

		out[count++] = entry;
		lane_pop(lane, entry);
		winner = next_keys[place];
		if (LIKELY(winner != EXHAUSTED)) {
			__builtin_prefetch(entry - PREFETCH_ENTRIES);
			next_keys[place] = key_after(lane, entry - 1, window, place);
		} else {
			winner = load_keys(merge, place);
		}
		for (size_t node = (leaves + place) / 2; node > 0; node /= 2) {
			const uint64_t rival = losers[node];

			losers[node] = max_u64(rival, winner);
			winner = min_u64(rival, winner);
		}
	}
	merge->winner = winner;
	return count;
}
