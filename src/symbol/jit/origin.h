/*
 * origin.h - where and when a recording was made, to compare it with the files and processes of this machine.
 */
#ifndef FASTREC_SYMBOL_JIT_ORIGIN_H
#define FASTREC_SYMBOL_JIT_ORIGIN_H

#include "base/time/clock.h"
#include "io/read/recording.h"

#define NO_CLOCK (-1)

/* Zeroed memory is fine for origin_read(). */
struct origin {
	uint64_t run_id; /* the note's, or else a hash of what the files of one run have in common */
	uint32_t sequence;
	bool is_other_host; /* or it is in a pack */
	bool is_by_fastrec;
	struct buf path; /* empty unless it is a regular file */
	uint32_t uid;	 /* of the file */

	bool is_monotonic;
	clockid_t clock;	/* NO_CLOCK without CLOCK_DATA */
	uint64_t wall_shift_ns; /* with a clock: what to add to a record's time, modulo 2^64, for the time of day */
	uint64_t written_ns;	/* the file's time of day, or TIME_NEVER */
	uint64_t last_ns;	/* of its newest sample; 0 if unknown */
};

void origin_read(struct origin *origin, const struct recording *recording);
void origin_free(struct origin *origin);

/* Bounds on the time of day of a record. They differ only without a clock. */
uint64_t origin_earliest_ns(const struct origin *origin, uint64_t time_ns);
uint64_t origin_latest_ns(const struct origin *origin, uint64_t time_ns);

/* The time of day at which this machine booted. */
uint64_t this_boot_ns(void);

/* A time of day that the recorded system did not boot before; 0 if unknown. */
uint64_t origin_boot_ns(const struct origin *origin, uint64_t time_ns);

#endif
