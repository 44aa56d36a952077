/*
 * tag.h - what a lane entry's tag tells the merger about its record.
 */
#ifndef FASTREC_CORE_RING_TAG_H
#define FASTREC_CORE_RING_TAG_H

#include <stdint.h>

#define TAG_LANE_MASK 0x3fffU
#define TAG_EVENT_SHIFT 14 /* the event's index, where the readers look it up */
#define TAG_EVENT_MASK 0x7fffU
#define TAG_UNRECORDED (1U << 29) /* it goes in no file */
#define TAG_TRIGGER (1U << 30)	  /* a hit of a trigger event */
#define TAG_SHED (1U << 31)	  /* a LOST_SAMPLES record for samples that the reader dropped */

static inline uint32_t tag_lane(uint32_t tag)
{
	return tag & TAG_LANE_MASK;
}

static inline uint32_t tag_event(uint32_t tag)
{
	return tag >> TAG_EVENT_SHIFT & TAG_EVENT_MASK;
}

#endif
