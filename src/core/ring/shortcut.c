#include "core/ring/shortcut.h"

#include "base/arch.h"
#include "core/ring/listing.h"

#define SLAB_BYTES (8 * KIB) /* looked at, and then copied at one go */

enum slab_end {
	SLAB_DONE,
	SLAB_SEGMENT_FULL,
	SLAB_BAD_RECORD, /* out of order, or not whole */
};

static enum slab_end move_slab(struct shortcut *shortcut)
{
	struct shortcut own = *shortcut; /* a copy that stores to the lane cannot alias */
	struct lane_room room = own.lane->room;
	const uint64_t until = min_u64(own.position + SLAB_BYTES, own.head);
	enum slab_end end = SLAB_DONE;

	for (struct listed_record record; own.position < until; own.position += record.size) {
		if (UNLIKELY(!listing_read_record(&own.ring, own.trailer_bytes, own.position, own.head, &record) ||
			     record.time_ns < own.newest_ns))
			return SLAB_BAD_RECORD;
		if (UNLIKELY(!lane_room_take(&room, record.time_ns, record.size, own.tag))) {
			end = SLAB_SEGMENT_FULL;
			break;
		}
		prefetch_for_reading(ring_at(&own.ring, own.position), record.size);
		prefetch_for_writing(room.bytes);
		own.newest_ns = record.time_ns;
	}
	ring_copy(&own.ring, own.lane->room.bytes, shortcut->position, own.position - shortcut->position);
	own.lane->room = room;
	*shortcut = own;
	return end;
}

bool shortcut_take(struct shortcut *shortcut)
{
	const struct lane_mark mark = lane_mark(shortcut->lane);

	while (shortcut->position != shortcut->head) {
		const enum slab_end end = move_slab(shortcut);

		if (end == SLAB_BAD_RECORD || (end == SLAB_SEGMENT_FULL && !lane_open_segment(shortcut->lane, false))) {
			lane_retract(shortcut->lane, mark);
			return false;
		}
	}
	return true;
}
