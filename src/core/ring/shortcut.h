/*
 * shortcut.h - moves a ring's records to a lane without listing them, on the bet that they are in order already.
 *
 * They nearly always are, and each byte is then copied while it is still in the cache from being looked at.
 * Threads: the lane's producer.
 */
#ifndef FASTREC_CORE_RING_SHORTCUT_H
#define FASTREC_CORE_RING_SHORTCUT_H

#include "core/ring/ring.h"
#include "sort/lane.h"

struct shortcut {
	struct ring ring;
	struct lane *lane;
	uint32_t tag; /* for each record */
	size_t trailer_bytes;
	uint64_t position, head; /* of the bytes to move */
	uint64_t newest_ns;	 /* 0 at first */
};

/*
 * Appends all of the records, or none: if one is older than the one before it, is not whole, or would need the lane's
 * reserve. Returns whether it did, and then newest_ns is the last one's time. It publishes nothing.
 */
bool shortcut_take(struct shortcut *shortcut);

#endif
