/*
 * A pull takes one window of time out of each lane in turn, and sorts it by a stable radix sort. That reads a lane's
 * entries in a row, has no branch that depends on their order, and costs the same for any number of lanes. Each window
 * is as long as the last one's rate suggests; one that holds too much is put back and shortened.
 */
#include "sort/merge.h"

#include "base/arch.h"

#include <errno.h>
#include <stdlib.h>

#define INDEX_BITS 16
#define LONGEST_SPAN_NS (UINT64_C(1) << (63 - INDEX_BITS))
#define MOST_DIGIT_BITS 11
#define LANES_AHEAD 4

_Static_assert(MERGE_MAX_ENTRIES < 1 << INDEX_BITS, "a key and a digit's count must have room for every index");

struct source {
	struct lane *lane;
	struct lane_cursor start; /* of this window */
};

struct merge {
	struct lane **lanes;
	size_t lane_count;
	struct source *active; /* those that may have more in this round, in the order of `lanes` */
	size_t active_count;
	uint64_t horizon_ns, span_ns;

	/* A key is a time, counted from the window's start, above an index into `entries`. */
	size_t count, first_count; /* of the window, and of its first lane */
	uint64_t keys[2][MERGE_MAX_ENTRIES];
	const struct lane_entry *entries[MERGE_MAX_ENTRIES + MERGE_LOOK_AHEAD];
	const struct lane_entry *sorted[MERGE_MAX_ENTRIES + MERGE_LOOK_AHEAD];
};

_Static_assert(sizeof(struct merge) <= MERGE_MEMORY_BYTES, "the header gives its size");

int merge_create(struct merge **out, struct lane *const *lanes, size_t count)
{
	struct merge *merge = calloc(1, sizeof(*merge));

	if (!merge)
		return -ENOMEM;
	merge->lanes = calloc(count, sizeof(struct lane *));
	merge->active = calloc(count, sizeof(*merge->active));
	if (!merge->lanes || !merge->active) {
		merge_destroy(merge);
		return -ENOMEM;
	}
	memcpy(merge->lanes, lanes, count * sizeof(struct lane *));
	merge->lane_count = count;
	merge->span_ns = LONGEST_SPAN_NS;
	*out = merge;
	return 0;
}

void merge_destroy(struct merge *merge)
{
	if (!merge)
		return;
	free(merge->lanes);
	free(merge->active);
	free(merge);
}

void merge_release(struct merge *merge)
{
	for (size_t i = 0; i < merge->lane_count; i++)
		lane_release(merge->lanes[i]);
}

void merge_begin(struct merge *merge, uint64_t horizon_ns)
{
	merge->horizon_ns = horizon_ns;
	merge->active_count = merge->lane_count;
	for (size_t i = 0; i < merge->lane_count; i++)
		merge->active[i].lane = merge->lanes[i];
}

/* Drops the lanes that have no more to give. Returns the oldest time of the others. */
static uint64_t begin_window(struct merge *merge)
{
	uint64_t oldest_ns = merge->horizon_ns;
	size_t kept = 0;

	for (size_t i = 0; i < merge->active_count; i++) {
		struct lane *lane = merge->active[i].lane;
		const struct lane_entry *entry = lane_peek(lane);

		if (entry && entry->time_ns < merge->horizon_ns) {
			merge->active[kept++] = (struct source){ lane, lane->read };
			oldest_ns = min_u64(oldest_ns, entry->time_ns);
		}
	}
	merge->active_count = kept;
	return oldest_ns;
}

/* Pops the lane's part of a window. Returns the time of the first entry that there is no room for, or else end_ns. */
NEVER_INLINE static uint64_t gather(struct merge *merge, struct lane *lane, uint64_t start_ns, uint64_t end_ns,
				    size_t max)
{
	uint64_t time_ns = start_ns;

	for (const struct lane_entry *entry; (entry = lane_peek(lane)) && entry->time_ns < end_ns;) {
		const size_t until = min_u64(merge->count + lane_adjacent(lane), max);
		size_t count = merge->count;

		if (count == max)
			return max_u64(time_ns, entry->time_ns);
		for (; count < until && entry->time_ns < end_ns; entry--, count++) {
			time_ns = max_u64(time_ns, entry->time_ns); /* so that a late record keeps its place */
			merge->keys[0][count] = (time_ns - start_ns) << INDEX_BITS | count;
			merge->entries[count] = entry;
		}
		lane_pop(lane, entry + 1);
		merge->count = count;
	}
	return end_ns;
}

/* Among many lanes, each has too few entries in a window for the processor to see a pattern. */
PREFETCHER void prefetch_source(const struct source *source)
{
	__builtin_prefetch(&source->lane->read);
	for (size_t line = 0; line < 5; line++)
		__builtin_prefetch(source->start.popped - 1 - 4 * line);
}

/* Pops as long a window as fits. Returns its length. */
static uint64_t fill_window(struct merge *merge, uint64_t start_ns, size_t max)
{
	for (uint32_t tries = 0;; tries++) {
		const uint64_t span_ns = min_u64(merge->span_ns, merge->horizon_ns - start_ns);
		uint64_t reached_ns = start_ns + span_ns;
		size_t used = 0;

		for (merge->count = 0; used < merge->active_count && reached_ns == start_ns + span_ns; used++) {
			if (used + LANES_AHEAD < merge->active_count)
				prefetch_source(&merge->active[used + LANES_AHEAD]);
			reached_ns = gather(merge, merge->active[used].lane, start_ns, reached_ns, max);
			merge->first_count = used ? merge->first_count : merge->count;
		}
		/* Records of one time are in order as they are, so they can be parted anywhere. */
		if (reached_ns == start_ns + span_ns || span_ns == 1)
			return span_ns;
		while (used--)
			merge->active[used].lane->read = merge->active[used].start;
		merge->span_ns = max_u64(min_u64(reached_ns - start_ns, span_ns >> tries), 1);
	}
}

/* Finds where the keys of each value of a digit begin. */
static void place_digits(uint32_t *places, const uint64_t *keys, size_t count, uint32_t shift, size_t mask)
{
	memset(places, 0, (mask + 1) * sizeof(*places));
#pragma GCC unroll 4
	for (size_t i = 0; i < count; i++)
		places[keys[i] >> shift & mask]++;
#pragma GCC unroll 4
	for (uint32_t digit = 0, sum = 0; digit <= mask; digit++) {
		const uint32_t uses = places[digit];

		places[digit] = sum;
		sum += uses;
	}
}

NEVER_INLINE static void sort_window(struct merge *merge, uint64_t span_ns)
{
	const size_t count = merge->count;
	const uint32_t bits = highest_bit((span_ns - 1) | 1) + 1;
	const uint32_t most_bits = (uint32_t)clamp_u64(highest_bit(count) + 1, 4, MOST_DIGIT_BITS);
	const uint32_t passes = (bits + most_bits - 1) / most_bits, digit_bits = (bits + passes - 1) / passes;
	const size_t mask = ((size_t)1 << digit_bits) - 1;
	uint32_t places[1 << MOST_DIGIT_BITS];

	for (uint32_t pass = 0, shift = INDEX_BITS; pass < passes; pass++, shift += digit_bits) {
		const uint64_t *from = merge->keys[pass % 2];
		uint64_t *to = merge->keys[1 - pass % 2];

		place_digits(places, from, count, shift, mask);
		if (pass + 1 < passes) {
#pragma GCC unroll 4
			for (size_t i = 0; i < count; i++)
				to[places[from[i] >> shift & mask]++] = from[i];
		} else {
#pragma GCC unroll 4
			for (size_t i = 0; i < count; i++)
				merge->sorted[places[from[i] >> shift]++] = merge->entries[(uint16_t)from[i]];
		}
	}
}

/* For two lanes, this is twice as quick. It works from both ends, as each step must wait for the one before. */
static void interleave(struct merge *merge)
{
	const uint64_t *keys = merge->keys[0];
	const struct lane_entry **front = merge->sorted, **back = front + merge->count;
	size_t left = 0, left_end = merge->first_count, right = left_end, right_end = merge->count;

	for (size_t steps; (steps = min_u64(left_end - left, right_end - right));) {
		for (; steps; steps--) {
			const size_t first_is_right = keys[right] < keys[left];
			const size_t last_is_left = keys[right_end - 1] < keys[left_end - 1];

			*front++ = merge->entries[(uint16_t)min_u64(keys[left], keys[right])];
			*--back = merge->entries[(uint16_t)max_u64(keys[left_end - 1], keys[right_end - 1])];
			left += 1 - first_is_right;
			right += first_is_right;
			left_end -= last_is_left;
			right_end -= 1 - last_is_left;
		}
	}
	memcpy(front, merge->entries + (left < left_end ? left : right), (size_t)(back - front) * sizeof(void *));
}

size_t merge_pull(struct merge *merge, const struct lane_entry ***out, size_t max)
{
	const uint64_t start_ns = begin_window(merge);

	if (!merge->active_count)
		return 0;

	const uint64_t span_ns = fill_window(merge, start_ns, max);
	/* Aims at three quarters of max, but grows in steps: a leap would be put back at the same flood each time. */
	if (span_ns == merge->span_ns)
		merge->span_ns =
			min_u64(span_ns * (max - max / 4) / max_u64(merge->count, max / 8 + 1) + 1, LONGEST_SPAN_NS);
	if (merge->active_count > 2)
		sort_window(merge, span_ns);
	else if (merge->active_count == 2)
		interleave(merge);
	*out = merge->active_count > 1 ? merge->sorted : merge->entries;
	return merge->count;
}
