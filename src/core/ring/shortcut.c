#include "core/ring/shortcut.h"

#include "base/arch.h"
#include "core/ring/listing.h"

#define SLAB_BYTES (8 * KIB) /* looked at, and then copied at one go */

/* Stops at a record that is out of order, not whole, or too much for the segment. Returns whether it moved any. */
static bool move_slab(struct shortcut *shortcut)
{
	struct shortcut own = *shortcut; /* a copy that stores to the lane cannot alias */
	struct lane_room room = own.lane->room;
	const uint64_t until = min_u64(own.position + SLAB_BYTES, own.head);

	for (struct listed_record record; own.position < until; own.position += record.size) {
		if (UNLIKELY(!listing_read_record(&own.ring, own.trailer_bytes, own.position, own.head, &record) ||
			     record.time_ns < own.newest_ns ||
			     !lane_room_take(&room, record.time_ns, record.size, own.tag)))
			break;
		prefetch_for_reading(ring_at(&own.ring, own.position), record.size);
		prefetch_for_writing(room.bytes);
		own.newest_ns = record.time_ns;
	}

	const size_t size = own.position - shortcut->position;
	ring_copy(&own.ring, own.lane->room.bytes, shortcut->position, size);
	own.lane->room = room;
	*shortcut = own;
	return size;
}

bool shortcut_take(struct shortcut *shortcut)
{
	const struct lane_mark mark = lane_mark(shortcut->lane);

	/* Any record fits an empty segment. */
	while (shortcut->position != shortcut->head) {
		if (!move_slab(shortcut) && !(lane_open_segment(shortcut->lane, false) && move_slab(shortcut))) {
			lane_retract(shortcut->lane, mark);
			return false;
		}
	}
	return true;
}
