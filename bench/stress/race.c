#include "stress/race.h"

#include "base/time/clock.h"
#include "sort/merge.h"
#include "stress/dice.h"

#include <stdlib.h>

#define RECORD_BYTES 96
#define ROUND_RECORDS_PER_LANE (512 * KIB / RECORD_BYTES) /* on average */
#define LANE_BYTES (2 * MIB)				  /* ample for a lane's share of a round */

struct heap_item {
	uint64_t time_ns;
	const struct lane_entry *entry;
};

struct race {
	struct lane *lanes[MAX_RINGS];
	size_t lane_count;
	struct merge *merge;
	struct heap_item *heap;
};

/* Records are stamped 0, 1, 2 and so on, so each contestant's output is checked with one comparison a record. */
struct finish_line {
	uint64_t next_ns, wrong;
};

static inline void cross(struct finish_line *line, const struct lane_entry *entry)
{
	line->wrong += entry->time_ns != line->next_ns++;
}

static void fill_lanes(struct race *race, uint64_t from_ns, uint64_t until_ns)
{
	uint64_t dice = 0;
	uint32_t lane = 0;

	for (uint64_t time_ns = from_ns; time_ns < until_ns; time_ns++) {
		lane = (lane + 1 + dice_below(&dice, race->lane_count - 1)) % (uint32_t)race->lane_count;

		void *record = lane_append(race->lanes[lane], time_ns, RECORD_BYTES, lane, true);
		if (record) /* else the check finds it missing */
			memset(record, (uint8_t)time_ns, RECORD_BYTES);
	}
	for (size_t i = 0; i < race->lane_count; i++)
		lane_publish(race->lanes[i], until_ns);
}

static void sort_by_merge(struct race *race, uint64_t until_ns, struct finish_line *line)
{
	const struct lane_entry **batch;

	merge_begin(race->merge, until_ns);
	for (size_t count; (count = merge_pull(race->merge, &batch, MERGE_MAX_ENTRIES));)
		for (size_t i = 0; i < count; i++)
			cross(line, batch[i]);
}

/* Puts the item in the hole, or as far above it as it belongs. */
static inline void heap_rise(struct heap_item *heap, size_t hole, struct heap_item item)
{
	for (; hole && item.time_ns < heap[(hole - 1) / 2].time_ns; hole = (hole - 1) / 2)
		heap[hole] = heap[(hole - 1) / 2];
	heap[hole] = item;
}

/* Bottom-up, as the C++ and Rust libraries do it: the hole sinks to a leaf, at one comparison a level. */
static inline const struct lane_entry *heap_pop(struct heap_item *heap, size_t count)
{
	const struct lane_entry *oldest = heap[0].entry;
	const size_t last = count - 1;
	size_t hole = 0;

	for (size_t child = 1; child < last; child = 2 * hole + 1) {
		child += heap[child + 1].time_ns < heap[child].time_ns;
		heap[hole] = heap[child];
		hole = child;
	}
	heap_rise(heap, hole, heap[last]);
	return oldest;
}

static void sort_by_heap(struct race *race, uint64_t until_ns, struct finish_line *line)
{
	size_t count = 0;

	for (size_t i = 0; i < race->lane_count; i++)
		for (const struct lane_entry *entry;
		     (entry = lane_peek(race->lanes[i])) && entry->time_ns < until_ns;) {
			heap_rise(race->heap, count++, (struct heap_item){ entry->time_ns, entry });
			lane_pop(race->lanes[i], entry);
		}
	for (; count; count--)
		cross(line, heap_pop(race->heap, count));
}

/* Returns the CPU time that sorting took. */
static uint64_t run_round(struct race *race, void (*sort)(struct race *, uint64_t, struct finish_line *),
			  uint64_t from_ns, uint64_t until_ns, bool *verified)
{
	struct finish_line line = { .next_ns = from_ns };

	fill_lanes(race, from_ns, until_ns);

	const uint64_t start_ns = clock_now_ns(CLOCK_THREAD_CPUTIME_ID);
	sort(race, until_ns, &line);
	for (size_t i = 0; i < race->lane_count; i++)
		lane_release(race->lanes[i]);
	*verified &= !line.wrong && line.next_ns == until_ns;
	return clock_now_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns;
}

static bool prepare(struct race *race, size_t round_records)
{
	for (size_t i = 0; i < race->lane_count; i++)
		if (lane_create(&race->lanes[i], LANE_BYTES) < 0)
			return false;
	race->heap = malloc(round_records * sizeof(*race->heap));
	if (race->heap) /* so that the heap does not pay for page faults */
		memset(race->heap, 0xff, round_records * sizeof(*race->heap));
	return race->heap && merge_create(&race->merge, race->lanes, race->lane_count) == 0;
}

int race_run(const struct options *options, struct race_result *out, struct error *err)
{
	const uint64_t round_records = max_u64(min_u64(options->records, options->rings * ROUND_RECORDS_PER_LANE), 1);
	struct race race = { .lane_count = options->rings };
	const bool prepared = prepare(&race, round_records);

	*out = (struct race_result){ .verified = true };
	for (uint64_t done = 0; prepared && done < options->records; done += round_records) {
		const uint64_t count = min_u64(round_records, options->records - done), from_ns = 2 * done;

		out->merge_ns += run_round(&race, sort_by_merge, from_ns, from_ns + count, &out->verified);
		out->heap_ns += run_round(&race, sort_by_heap, from_ns + count, from_ns + 2 * count, &out->verified);
	}
	merge_destroy(race.merge);
	free(race.heap);
	for (size_t i = 0; i < race.lane_count; i++)
		lane_destroy(race.lanes[i]);
	return prepared ? 0 : error_no_memory(err);
}
