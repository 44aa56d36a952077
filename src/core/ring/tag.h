/*
 * tag.h - what a lane entry's tag tells the merger about its record, so that it need not read a sample's bytes.
 */
#ifndef FASTREC_CORE_RING_TAG_H
#define FASTREC_CORE_RING_TAG_H

#include <linux/perf_event.h>
#include <stdint.h>

#define TAG_LANE_MASK 0x1fffU
#define TAG_EVENT_SHIFT 13 /* the event's index, where the readers look it up */
#define TAG_EVENT_MASK 0x7fffU
#define TAG_SIDE_BAND (1U << 28)  /* it is no sample */
#define TAG_UNRECORDED (1U << 29) /* it goes in no file */
#define TAG_TRIGGER (1U << 30)	  /* a hit of a trigger event */
#define TAG_SHED (1U << 31)	  /* a LOST_SAMPLES record for samples that the reader dropped */

/* The whole tag of a record that was made from /proc. */
#define TAG_SYNTHESIZED (TAG_SIDE_BAND | TAG_EVENT_MASK << TAG_EVENT_SHIFT)

static inline uint32_t tag_of(uint32_t lane, uint32_t record_type)
{
	return lane | (record_type == PERF_RECORD_SAMPLE ? 0 : TAG_SIDE_BAND);
}

static inline uint32_t tag_of_sample(uint32_t lane, uint32_t event)
{
	return lane | event << TAG_EVENT_SHIFT;
}

static inline uint32_t tag_event(uint32_t tag)
{
	return tag >> TAG_EVENT_SHIFT & TAG_EVENT_MASK;
}

static inline uint32_t tag_lane(uint32_t tag)
{
	return tag & TAG_LANE_MASK;
}

#endif
