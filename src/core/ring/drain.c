#include "core/ring/drain.h"

#include "base/arch.h"
#include "base/time/clock.h"
#include "core/ring/tag.h"

#define HOLD_BACK_RECORDS 256
#define WORTH_TRIMMING_BYTES (4 * KIB)
#define FIELD_BYTES 512	     /* about as many as come before a stack dump */
#define GAP_ROOM_BYTES 256   /* for a LOST record and a SWITCH, FORK, COMM or EXIT behind it */
#define SLAB_BYTES (2 * KIB) /* checked, and then copied at one go while it is in the cache */

struct pass {
	struct drain *drain;
	struct drain_result result;
	uint64_t shed_budget_bytes;
};

/* Queues one LOST_SAMPLES record for each event that had samples shed. Returns false if the lane cannot take all. */
static bool report_shed(struct drain *drain)
{
	const size_t size = sizeof(struct record_lost_samples) + drain->index.trailer_bytes;

	for (; drain->shed_ids; drain->shed_ids--) {
		struct record_lost_samples *record = lane_append(drain->lane, drain->shed_until_ns, (uint32_t)size,
								 drain->lane_index | TAG_SIDE_BAND | TAG_SHED, true);

		if (!record)
			return false;
		*record = (struct record_lost_samples){ .header = { .type = PERF_RECORD_LOST_SAMPLES,
								    .size = (uint16_t)size },
							.count = drain->shed[drain->shed_ids - 1].count };
		record_trailer_write(
			record + 1, drain->sample_type,
			&(struct record_trailer){
				.time_ns = drain->shed_until_ns,
				.cpu = drain->cpu,
				.id = id_map_file_id(drain->id_map, drain->shed[drain->shed_ids - 1].id) });
	}
	return true;
}

static bool shed(struct pass *pass, const struct indexed_record *record, uint64_t id)
{
	struct drain *drain = pass->drain;
	size_t slot = 0;

	if (!pass->shed_budget_bytes)
		return false;
	while (slot < drain->shed_ids && drain->shed[slot].id != id)
		slot++;
	if (slot == DRAIN_SHED_IDS) {
		if (!report_shed(drain))
			return false;
		slot = 0;
	}
	if (slot == drain->shed_ids) {
		drain->shed[drain->shed_ids].id = id;
		drain->shed[drain->shed_ids++].count = 0;
	}
	drain->shed[slot].count++;
	pass->result.shed_samples++;
	drain->shed_until_ns = record->time_ns;
	pass->shed_budget_bytes = sub_or_zero(pass->shed_budget_bytes, record->size);
	return true;
}

/*
 * Each page of a ring of dumps is a miss in the cache and the TLB. The next sample is likely to be like this one, so
 * this asks for its fields, its pages in use, the top of its frames, and its last word, which says how much is in use.
 */
static ALWAYS_INLINE void prefetch_next_dump(const struct drain *drain, const struct indexed_record *record,
					     const struct sample *sample, size_t stack_offset)
{
	const struct ring *ring = &drain->ring;
	const uint64_t next = record->position + record->size, top = next + stack_offset + sample->stack_used;

	__builtin_prefetch(ring_at(ring, next + record->size - 16));
	for (uint64_t at = next; at < next + FIELD_BYTES; at += 64)
		__builtin_prefetch(ring_at(ring, at));
	for (uint64_t at = align_up(next, 4 * KIB); at < top; at += 4 * KIB)
		__builtin_prefetch(ring_at(ring, at));
	__builtin_prefetch(ring_at(ring, top - drain->dump_tops.bytes[sample->pid % DUMP_TOP_SLOTS]));
}

/* A large record, which may have a stack dump of which little is needed. */
static void copy_large(struct drain *drain, void *to, const struct indexed_record *record)
{
	const struct ring *ring = &drain->ring;
	const bool wraps = (record->position & (ring->size - 1)) + record->size > ring->size;
	const struct perf_event_header *from = wraps ? to : ring_at(ring, record->position);
	struct sample sample;

	if (wraps)
		ring_copy(ring, to, record->position, record->size);
	if (id_map_find_dump(drain->id_map, from, &sample)) {
		prefetch_next_dump(drain, record, &sample, (size_t)(sample.stack - (const uint8_t *)from));
		stack_dump_copy(ring->has_dumps ? &drain->dump_tops : NULL, from, &sample, to);
	} else if (!wraps) {
		memcpy(to, from, record->size);
	}
}

static inline bool copy(struct pass *pass, const struct indexed_record *record, bool use_reserve)
{
	struct drain *drain = pass->drain;
	void *to = lane_append(drain->lane, record->time_ns, record->size, tag_of(drain->lane_index, record->type),
			       use_reserve);

	if (UNLIKELY(!to))
		return false;
	if (record->size >= WORTH_TRIMMING_BYTES && drain->id_map->wanted)
		copy_large(drain, to, record);
	else
		ring_copy(&drain->ring, to, record->position, record->size);
	if (drain->id_map->wanted) {
		const uint32_t tag = id_map_refine(drain->id_map, to);

		lane_amend(drain->lane, ((const struct perf_event_header *)to)->size, tag);
		if (tag & TAG_TRIGGER)
			pass->result.trigger_ns = record->time_ns;
	}
	return true;
}

/* Moves or sheds one record while the lane is short of room. Returns false if the record must wait. */
static bool copy_or_shed(struct pass *pass, const struct indexed_record *record)
{
	struct drain *drain = pass->drain;
	const uint64_t id = load_u64(ring_at(&drain->ring, record->position + SAMPLE_ID_OFFSET));
	const bool expendable = record->type == PERF_RECORD_SAMPLE && !id_map_is_trigger(drain->id_map, id);

	drain->congested = lane_is_down_to_reserve(drain->lane);
	if (drain->congested && expendable)
		return shed(pass, record, id);
	if (!drain->congested && !report_shed(drain))
		return false;
	if (!copy(pass, record, true))
		return false;
	drain->shed_until_ns = record->time_ns;
	return true;
}

/* Returns how many of the first `count` indexed records have left the ring. */
static size_t move_records(struct pass *pass, size_t count)
{
	struct drain *drain = pass->drain;
	const struct indexed_record *records = drain->index.records;
	size_t done = 0;

	while (done < count) {
		while (!drain->congested && done < count && copy(pass, &records[done], false))
			done++;
		if (done == count || !copy_or_shed(pass, &records[done]))
			break;
		done++;
	}
	return done;
}

/*
 * Appends up to SLAB_BYTES of records from *position on. Returns false on meeting one that is not whole, or is older
 * than *newest_ns, or would need the lane's reserve.
 */
static bool copy_slab(const struct drain *drain, uint64_t *position, uint64_t head, uint64_t *newest_ns)
{
	/* Copies, which the stores to the lane cannot alias. */
	const struct ring ring = drain->ring;
	const size_t trailer_bytes = drain->index.trailer_bytes;
	const uint32_t lane_index = drain->lane_index;
	const uint64_t start = *position, until = min_u64(start + SLAB_BYTES, head);
	struct lane_room room = drain->lane->room;
	uint64_t at = start, time_ns = *newest_ns;

	for (bool fits = true; fits && at < until;) {
		struct indexed_record record;

		if (UNLIKELY(!ring_index_read_record(&ring, trailer_bytes, at, head, &record)))
			return false;

		/* Samples that follow with the same header need no checks, and their places are known early. */
		const uint64_t header = load_u64(ring_at(&ring, at));
		const uint64_t run_until =
			record.type == PERF_RECORD_SAMPLE ? min_u64(until, head - record.size + 1) : 0;
		const uint32_t tag = tag_of(lane_index, record.type);
		for (;;) {
			if (UNLIKELY(record.time_ns < time_ns))
				return false;
			fits = lane_room_take(&room, record.time_ns, record.size, tag);
			if (UNLIKELY(!fits))
				break;
			prefetch_for_reading(ring_at(&ring, at), record.size);
			prefetch_for_writing(room.bytes);
			time_ns = record.time_ns;
			at += record.size;
			if (at >= run_until || load_u64(ring_at(&ring, at)) != header)
				break;
			record.time_ns = load_u64(ring_at(&ring, at + SAMPLE_TIME_OFFSET));
		}
	}
	ring_copy(&ring, drain->lane->room.bytes, start, at - start);
	drain->lane->room = room;
	*position = at;
	*newest_ns = time_ns;
	return at >= until || lane_open_segment(drain->lane, false);
}

/*
 * The usual case: the ring is in order, no record needs a change and the lane has room. Appends everything up to head
 * without indexing it, or else nothing. Returns whether it did.
 */
static bool copy_in_ring_order(struct drain *drain, struct drain_order order, uint64_t head)
{
	uint64_t position = drain->index.end, newest_ns = 0;

	/* A ring that was out of order in the last pass is likely to be again. */
	if (position == head || drain->index.count || order.hold_back || drain->was_shuffled || drain->congested ||
	    drain->id_map->wanted)
		return false;
	lane_rewind(drain->lane);

	const struct lane_mark mark = lane_mark(drain->lane);
	while (position != head) {
		if (!copy_slab(drain, &position, head, &newest_ns)) {
			lane_retract(drain->lane, mark);
			return false;
		}
	}
	drain->index.end = head;
	drain->newest_ns = max_u64(drain->newest_ns, newest_ns);
	return true;
}

/* Only the last few records can have overtaken one that is being written, and they must not clog the ring. */
static size_t count_to_move(const struct drain *drain, struct drain_order order)
{
	const struct ring_index *index = &drain->index;
	size_t count = index->count;
	uint64_t held_bytes = 0;

	while (order.hold_back && count && index->count - count < HOLD_BACK_RECORDS &&
	       index->records[count - 1].time_ns >= order.complete_ns &&
	       held_bytes + index->records[count - 1].size <= drain->ring.size / 4)
		held_bytes += index->records[--count].size;
	return count;
}

/* Below it, the next wake-up must still fit into the ring: a full ring wakes nobody. */
static uint64_t shed_above_bytes(const struct ring *ring)
{
	return ring->size - max_u64(ring->size / 4, ring_wakeup_bytes(ring) * 3 / 2);
}

static bool lacks_room(const struct ring *ring, uint64_t tail, uint64_t head)
{
	return head - tail + GAP_ROOM_BYTES > ring->size;
}

/* A gap begins with the first record that left too little room above that tail. It lies between position and head. */
static void look_for_gap(struct drain *drain, uint64_t tail, uint64_t position, uint64_t head)
{
	struct indexed_record record = { .time_ns = drain->newest_ns };

	if (!drain->gaps || drain->in_gap || !lacks_room(&drain->ring, tail, head))
		return;
	while (!lacks_room(&drain->ring, tail, position) &&
	       ring_index_read_record(&drain->ring, drain->index.trailer_bytes, position, head, &record))
		position += record.size;
	drain->in_gap = true;
	gap_begin(drain->gaps, record.time_ns);
}

struct drain_result drain_pass(struct drain *drain, struct drain_order order)
{
	struct ring_index *index = &drain->index;
	const uint64_t head = ring_head(&drain->ring);
	const uint64_t tail = ring_tail(&drain->ring);
	const uint64_t used_bytes = head - tail;
	const bool owed_report = drain->shed_ids;
	struct pass pass = { .drain = drain };

	look_for_gap(drain, tail, index->end, head);
	drain->id_map = id_handover_take(drain->ids);
	pass.result.moved = copy_in_ring_order(drain, order, head);
	pass.result.damaged = !ring_index_extend(index, &drain->ring, head);
	drain->was_shuffled = index->shuffled;
	if (order.may_shed && used_bytes > shed_above_bytes(&drain->ring))
		pass.shed_budget_bytes = used_bytes - drain->ring.size / 2;

	const size_t wanted = count_to_move(drain, order);
	if (wanted)
		lane_rewind(drain->lane);

	const size_t done = move_records(&pass, wanted);
	const bool reported = report_shed(drain);
	pass.result.needs_room = done < wanted || !reported;
	pass.result.moved |= done || (owed_report && reported);

	/*
	 * A full lane promises one past the oldest time that is left, or past its own newest if that is later. With any
	 * less, a lane that is full of records of that time or later could never be merged, and would stay full.
	 */
	if (done)
		drain->newest_ns = max_u64(drain->newest_ns, index->records[done - 1].time_ns);
	uint64_t left_ns = TIME_NEVER;
	if (done < wanted)
		left_ns = index->records[done].time_ns;
	if (!reported)
		left_ns = min_u64(left_ns, drain->shed_until_ns);
	pass.result.watermark_ns = order.complete_ns;
	if (pass.result.needs_room)
		pass.result.watermark_ns = min_u64(order.complete_ns, max_u64(left_ns, drain->newest_ns) + 1);
	/* In this order: the merger takes an empty ring to mean that its records are in the lane. */
	lane_publish(drain->lane, pass.result.watermark_ns);
	ring_set_tail(&drain->ring, ring_index_drop(index, done));
	/* Judged last, as the ring may have filled during the pass. */
	const uint64_t last_head = ring_head(&drain->ring);
	pass.result.ring_was_full = last_head - tail + LANE_RECORD_MAX_BYTES > drain->ring.size;
	/* What was written since `head` is newer than the watermark, so this is still in time. */
	look_for_gap(drain, tail, head, last_head);
	pass.result.ends_gap = drain->in_gap && !lacks_room(&drain->ring, ring_tail(&drain->ring), last_head);
	drain->in_gap &= !pass.result.ends_gap;
	return pass.result;
}
