#include "fastread/input/sorter.h"

#include "base/container/buf.h"
#include "base/time/clock.h"

#include <errno.h>
#include <stdlib.h>

#define LANE_BYTES (sizeof(void *) < 8 ? 64 * MIB : GIB) /* of address space; only what is used takes memory */

struct piled {
	uint64_t time_ns;
	size_t entry_offset;
};

struct sorter {
	struct lane *lanes[SORTER_MAX_LANES];
	uint64_t tails_ns[SORTER_MAX_LANES]; /* each lane's newest record; they never rise from one lane to the next */
	size_t lane_count;
	uint64_t held_bytes, limit_bytes;
	uint64_t previous_round_ns; /* the newest time at the last marker */

	struct merge *merge;
	size_t merged_lanes;
	bool releasing;
	const struct lane_entry **batch;
	size_t batch_size, batch_used;

	struct buf pile;       /* each record, then its struct lane_entry */
	struct buf pile_order; /* of struct piled; once released, the oldest is the last */
	bool pile_released;
};

int sorter_create(struct sorter **out, uint64_t limit_bytes)
{
	*out = calloc(1, sizeof(**out));
	if (!*out)
		return -ENOMEM;
	(*out)->limit_bytes = limit_bytes;
	return 0;
}

static uint64_t cost_of(const struct perf_event_header *record)
{
	return align_up(record->size, 8) + sizeof(struct lane_entry);
}

static bool is_full(const struct sorter *sorter, const struct perf_event_header *record)
{
	return sorter->held_bytes && sorter->held_bytes + cost_of(record) > sorter->limit_bytes;
}

void sorter_destroy(struct sorter *sorter)
{
	if (!sorter)
		return;
	merge_destroy(sorter->merge);
	for (size_t i = 0; i < sorter->lane_count; i++)
		lane_destroy(sorter->lanes[i]);
	buf_free(&sorter->pile);
	buf_free(&sorter->pile_order);
	free(sorter);
}

static size_t first_lane_not_newer(const struct sorter *sorter, uint64_t time_ns)
{
	size_t low = 0, high = sorter->lane_count;

	while (low < high) {
		const size_t middle = (low + high) / 2;

		if (sorter->tails_ns[middle] <= time_ns)
			high = middle;
		else
			low = middle + 1;
	}
	return low;
}

/* Under a limit on address space, a smaller lane is better than none. */
static int add_lane(struct sorter *sorter)
{
	if (sorter->lane_count == SORTER_MAX_LANES)
		return -ENOSPC;
	for (size_t size = LANE_BYTES; size >= 16 * MIB; size /= 4) {
		if (lane_create(&sorter->lanes[sorter->lane_count], size) == 0) {
			sorter->lane_count++;
			return 0;
		}
	}
	return -ENOMEM;
}

int sorter_add(struct sorter *sorter, const struct perf_event_header *record, uint64_t time_ns, uint32_t tag)
{
	if (is_full(sorter, record))
		return -ENOSPC;
	time_ns = min_u64(time_ns, TIME_NEVER - 1);

	const size_t lane = first_lane_not_newer(sorter, time_ns);
	const int rc = lane < sorter->lane_count ? 0 : add_lane(sorter);
	if (rc < 0)
		return rc;

	void *copy = lane_append(sorter->lanes[lane], time_ns, (uint32_t)align_up(record->size, 8), tag, true);
	if (!copy)
		return -ENOSPC;
	memcpy(copy, record, record->size);
	sorter->tails_ns[lane] = time_ns;
	sorter->held_bytes += cost_of(record);
	return 0;
}

int sorter_add_backward(struct sorter *sorter, const struct perf_event_header *record, uint64_t time_ns, uint32_t tag)
{
	const size_t size = align_up(record->size, 8);
	const struct piled piled = { time_ns, sorter->pile.size + size };

	if (is_full(sorter, record))
		return -ENOSPC;

	uint8_t *copy = buf_extend(&sorter->pile, size + sizeof(struct lane_entry));
	if (!copy)
		return -ENOMEM;
	sorter->held_bytes += cost_of(record);

	/* A segment with room for just this record. */
	struct lane_room room = { copy, (void *)(copy + size + sizeof(struct lane_entry)) };
	lane_room_take(&room, time_ns, (uint32_t)size, tag);
	memcpy(copy, record, record->size);
	buf_append(&sorter->pile_order, &piled, sizeof(piled));
	return sorter->pile_order.failed ? -ENOMEM : 0;
}

/* A backward ring is stored newest first, so of two records with one time the first is the newer. */
static int newest_first(const void *left, const void *right)
{
	const struct piled *a = left, *b = right;

	if (a->time_ns != b->time_ns)
		return compare_numbers(b->time_ns, a->time_ns);
	return compare_numbers(a->entry_offset, b->entry_offset);
}

static int release_before(struct sorter *sorter, uint64_t horizon_ns)
{
	if (!sorter->lane_count)
		return 0;
	if (sorter->merged_lanes != sorter->lane_count) {
		merge_destroy(sorter->merge);
		sorter->merge = NULL;
		sorter->merged_lanes = 0;
		if (merge_create(&sorter->merge, sorter->lanes, sorter->lane_count) < 0)
			return -ENOMEM;
		sorter->merged_lanes = sorter->lane_count;
	}
	for (size_t i = 0; i < sorter->lane_count; i++)
		lane_publish(sorter->lanes[i], horizon_ns);
	merge_begin(sorter->merge, horizon_ns);
	sorter->releasing = true;
	return 0;
}

int sorter_end_round(struct sorter *sorter)
{
	const uint64_t horizon_ns = sorter->previous_round_ns + 1;

	if (sorter->pile.size)
		return 0;
	sorter->previous_round_ns = sorter->tails_ns[0];
	return release_before(sorter, horizon_ns);
}

int sorter_release_all(struct sorter *sorter)
{
	memset(sorter->tails_ns, 0, sorter->lane_count * sizeof(sorter->tails_ns[0]));
	sorter->previous_round_ns = 0;
	sorter->pile_released = sorter->pile_order.size > 0;
	if (sorter->pile_released)
		qsort(sorter->pile_order.data, sorter->pile_order.size / sizeof(struct piled), sizeof(struct piled),
		      newest_first);
	return release_before(sorter, TIME_NEVER);
}

static inline const struct lane_entry *peek_at_lanes(struct sorter *sorter)
{
	if (!sorter->releasing)
		return NULL;
	if (sorter->batch_used == sorter->batch_size) {
		merge_release(sorter->merge);
		sorter->batch_size = merge_pull(sorter->merge, &sorter->batch, MERGE_MAX_ENTRIES);
		sorter->batch_used = 0;
		sorter->releasing = sorter->batch_size > 0;
	}
	return sorter->releasing ? sorter->batch[sorter->batch_used] : NULL;
}

/* The pile's oldest record, or NULL if `rival` is no newer. An emptied pile is freed by the next call, not this one. */
static const struct lane_entry *take_from_pile(struct sorter *sorter, const struct lane_entry *rival)
{
	struct buf *order = &sorter->pile_order;

	if (!order->size) {
		buf_free(&sorter->pile);
		sorter->pile_released = false;
		return NULL;
	}

	const struct piled oldest = *((const struct piled *)(const void *)(order->data + order->size) - 1);
	if (rival && rival->time_ns <= oldest.time_ns)
		return NULL;
	buf_truncate(order, order->size - sizeof(oldest));
	return (const void *)(sorter->pile.data + oldest.entry_offset);
}

const struct lane_entry *sorter_take(struct sorter *sorter)
{
	const struct lane_entry *merged = peek_at_lanes(sorter);
	const struct lane_entry *piled = UNLIKELY(sorter->pile_released) ? take_from_pile(sorter, merged) : NULL;
	const struct lane_entry *taken = piled ? piled : merged;

	if (!taken)
		return NULL;
	sorter->batch_used += !piled;
	sorter->held_bytes -= cost_of(lane_entry_data(taken));
	return taken;
}
