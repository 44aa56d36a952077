/*
 * record_clock.h - reads the clock that the kernel stamps records with.
 *
 * Threads: any number may read it.
 */
#ifndef FASTREC_BASE_TIME_RECORD_CLOCK_H
#define FASTREC_BASE_TIME_RECORD_CLOCK_H

#include "base/time/clock.h"

#include <linux/perf_event.h>
#include <stdbool.h>

/* How the kernel turns the cycle counter into its own clock. */
struct cycle_conversion {
	uint64_t zero_ns;
	uint32_t multiplier;
	uint16_t shift;
	bool is_short; /* the counter is narrower than 64 bits: count from `cycles`, within `mask` */
	uint64_t cycles, mask;
};

struct record_clock {
	clockid_t id;
	uint64_t shift_ns; /* what a time namespace adds to that clock, modulo 2^64; records are stamped without it */

	/* If not NULL, records have the kernel's own clock, and this page of a ring says how cycles convert to it. */
	const struct perf_event_mmap_page *page;
	struct cycle_conversion first; /* what the page said at the start, for whenever it says nothing */
};

/* A POSIX clock, as seen from outside any time namespace. */
struct record_clock record_clock_of(clockid_t id);

/* The kernel's own clock. Returns false if a process cannot read it here. The page must outlive the clock. */
bool record_clock_of_page(const struct perf_event_mmap_page *page, struct record_clock *out);

uint64_t record_clock_now(const struct record_clock *clock);

/* Returns false if the page offers no conversion. */
bool cycle_conversion_read(const struct perf_event_mmap_page *page, struct cycle_conversion *out);

uint64_t cycle_conversion_apply(const struct cycle_conversion *conversion, uint64_t cycles);

#endif
