#include "core/ring/drain.h"

#include "base/clock.h"
#include "core/ring/shortcut.h"
#include "core/ring/tag.h"

#define HOLD_BACK_RECORDS 256

struct pass {
	struct drain *drain;
	struct drain_result result;
	uint64_t shed_budget_bytes;
};

/* Queues one LOST_SAMPLES record for each event that had samples shed. Returns false if the lane cannot take all. */
static bool report_shed(struct drain *drain)
{
	const size_t size = sizeof(struct record_lost_samples) + drain->listing.trailer_bytes;

	for (; drain->shed_ids; drain->shed_ids--) {
		struct record_lost_samples *record = lane_append(drain->lane, drain->shed_until_ns, (uint32_t)size,
								 drain->lane_index | TAG_SHED, true);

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
				.id = catalog_file_id(drain->catalog, drain->shed[drain->shed_ids - 1].id) });
	}
	return true;
}

static bool shed(struct pass *pass, const struct listed_record *record, uint64_t id)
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
	drain->shed_until_ns = record->time_ns;
	pass->shed_budget_bytes = sub_or_zero(pass->shed_budget_bytes, record->size);
	return true;
}

static inline bool copy(struct pass *pass, const struct listed_record *record, bool use_reserve)
{
	struct drain *drain = pass->drain;
	void *to = lane_append(drain->lane, record->time_ns, record->size, drain->lane_index, use_reserve);

	if (UNLIKELY(!to))
		return false;
	ring_copy(&drain->ring, to, record->position, record->size);
	if (drain->catalog->wanted) {
		const uint32_t tag = catalog_refine(drain->catalog, to);

		lane_extend_tag(drain->lane, tag);
		if (tag & TAG_TRIGGER)
			pass->result.trigger_ns = record->time_ns;
	}
	return true;
}

/* Moves or sheds one record while the lane is short of room. Returns false if the record must wait. */
static bool squeeze(struct pass *pass, const struct listed_record *record)
{
	struct drain *drain = pass->drain;
	const uint64_t id = load_u64(ring_at(&drain->ring, record->position + SAMPLE_ID_OFFSET));
	const bool expendable = record->type == PERF_RECORD_SAMPLE && !catalog_is_trigger(drain->catalog, id);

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

/* Copies records that follow each other in the ring, as many as the segment takes, at one go. Returns how many. */
static size_t copy_run(const struct drain *drain, const struct listed_record *records, size_t count)
{
	struct lane_room room = drain->lane->room;
	uint8_t *const start = room.bytes;
	const uint32_t tag = drain->lane_index;
	uint32_t position = records->position;
	size_t done = 0;

	for (; done < count && records[done].position == position; position += records[done++].size)
		if (!lane_room_take(&room, records[done].time_ns, records[done].size, tag))
			break;
	ring_copy(&drain->ring, start, records->position, position - records->position);
	drain->lane->room = room;
	return done;
}

/* The usual case. Returns how many records it has copied before the lane was full. */
static size_t copy_unchanged(const struct drain *drain, const struct listed_record *records, size_t count)
{
	size_t done = 0;

	while (done < count) {
		const size_t copied = copy_run(drain, records + done, count - done);

		if (!copied && !lane_open_segment(drain->lane, false))
			break;
		done += copied;
	}
	return done;
}

/* Returns how many of the first `count` listed records have left the ring. */
static size_t move_records(struct pass *pass, size_t count)
{
	struct drain *drain = pass->drain;
	const struct listed_record *records = drain->listing.records;
	size_t done = 0;

	while (done < count) {
		if (!drain->congested && !drain->catalog->wanted)
			done += copy_unchanged(drain, records + done, count - done);
		while (!drain->congested && done < count && copy(pass, &records[done], false))
			done++;
		if (done == count || !squeeze(pass, &records[done]))
			break;
		done++;
	}
	return done;
}

/* Returns whether the ring is now in the lane up to head. One that was out of order last time may well be again. */
static bool try_shortcut(struct drain *drain, struct drain_order order, uint64_t head)
{
	struct listing *listing = &drain->listing;
	struct shortcut shortcut = { .ring = drain->ring,
				     .lane = drain->lane,
				     .tag = drain->lane_index,
				     .trailer_bytes = listing->trailer_bytes,
				     .position = listing->end,
				     .head = head };

	if (head == listing->end || listing->count || order.hold_back || drain->was_shuffled || drain->congested ||
	    drain->catalog->wanted)
		return false;
	lane_rewind(drain->lane);
	if (!shortcut_take(&shortcut))
		return false;
	listing->end = head;
	drain->newest_ns = max_u64(drain->newest_ns, shortcut.newest_ns);
	return true;
}

/* Only the last few records can have overtaken one that is being written, and they must not clog the ring. */
static size_t count_to_move(const struct drain *drain, struct drain_order order)
{
	const struct listing *listing = &drain->listing;
	size_t count = listing->count;
	uint64_t held_bytes = 0;

	while (order.hold_back && count && listing->count - count < HOLD_BACK_RECORDS &&
	       listing->records[count - 1].time_ns >= order.complete_ns &&
	       held_bytes + listing->records[count - 1].size <= drain->ring.size / 4)
		held_bytes += listing->records[--count].size;
	return count;
}

struct drain_result drain_pass(struct drain *drain, struct drain_order order)
{
	struct listing *listing = &drain->listing;
	const uint64_t head = ring_head(&drain->ring);
	const uint64_t tail = ring_tail(&drain->ring);
	const uint64_t used_bytes = head - tail;
	const bool owed_report = drain->shed_ids;
	struct pass pass = { .drain = drain };

	pass.result.moved = try_shortcut(drain, order, head);
	pass.result.damaged = !listing_extend(listing, &drain->ring, head);
	drain->was_shuffled = listing->shuffled;
	if (order.may_shed && used_bytes > drain->ring.size / 4 * 3)
		pass.shed_budget_bytes = used_bytes - drain->ring.size / 2;

	const size_t wanted = count_to_move(drain, order);
	if (wanted)
		lane_rewind(drain->lane);

	const size_t done = move_records(&pass, wanted);
	const bool reported = report_shed(drain);
	pass.result.needs_room = done < wanted || !reported;
	pass.result.moved |= done || (owed_report && reported);

	/* One past the oldest time that is left. Records of just that time may then go ahead, which keeps the order,
	 * and a lane that is full of them cannot stall the merge. Nor can one that is full of newer records, which the
	 * one that is left has come too late to precede. */
	if (done)
		drain->newest_ns = max_u64(drain->newest_ns, listing->records[done - 1].time_ns);
	uint64_t left_ns = TIME_NEVER;
	if (done < wanted)
		left_ns = listing->records[done].time_ns;
	if (!reported)
		left_ns = min_u64(left_ns, drain->shed_until_ns);
	pass.result.watermark_ns = order.complete_ns;
	if (pass.result.needs_room)
		pass.result.watermark_ns = min_u64(order.complete_ns, max_u64(left_ns, drain->newest_ns) + 1);
	/* In this order: the merger takes an empty ring to mean that its records are in the lane. */
	lane_publish(drain->lane, pass.result.watermark_ns);
	ring_set_tail(&drain->ring, listing_drop(listing, done));
	/* Judged last, as the ring may have filled during the pass. */
	pass.result.ring_was_full = ring_head(&drain->ring) - tail + LANE_RECORD_MAX_BYTES > drain->ring.size;
	return pass.result;
}
