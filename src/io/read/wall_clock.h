/*
 * wall_clock.h - how the times of a recording become dates, by its CLOCK_DATA.
 */
#ifndef FASTREC_IO_READ_WALL_CLOCK_H
#define FASTREC_IO_READ_WALL_CLOCK_H

#include "io/read/data_info.h"

/* Without has_dates, the rest is 0. */
struct wall_clock {
	bool has_dates;
	int32_t clock_id;   /* of the records' times */
	uint64_t offset_ns; /* to add to those, modulo 2^64 */
	uint64_t opened_ns; /* the date at which the file was begun */
};

static inline struct wall_clock wall_clock_parse(struct data_cursor feature)
{
	cursor_u32(&feature); /* the version */

	const int32_t clock_id = (int32_t)cursor_u32(&feature);
	const uint64_t wall_ns = cursor_u64(&feature), clock_ns = cursor_u64(&feature);
	return feature.overrun ? (struct wall_clock){ 0 }
			       : (struct wall_clock){ true, clock_id, wall_ns - clock_ns, wall_ns };
}

static inline struct wall_clock wall_clock_of(const struct data_info *info)
{
	return wall_clock_parse(data_info_feature(info, FEATURE_CLOCK_DATA));
}

#endif
