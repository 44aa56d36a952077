/*
 * wall_time.h - turns the times of one recording into the wall-clock times that files have.
 *
 * Without CLOCK_DATA, the answer is the latest time that is possible.
 */
#ifndef FASTREC_SYMBOL_WALL_TIME_H
#define FASTREC_SYMBOL_WALL_TIME_H

#include "io/read/recording.h"

struct wall_time {
	uint64_t end_ns;    /* when the recording was last written; TIME_NEVER while it may still be */
	uint64_t offset_ns; /* to add to a record's time, modulo 2^64 */
	bool has_offset;
};

struct wall_time wall_time_of_recording(const struct recording *recording);

/* A time of 0 is unknown. */
uint64_t wall_time_at(const struct wall_time *clock, uint64_t time_ns);

#endif
