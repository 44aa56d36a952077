/*
 * dates.h - dates, which are nanoseconds since 1970, in the local time zone. --since reads each printed form back.
 */
#ifndef FASTREAD_INPUT_DATES_H
#define FASTREAD_INPUT_DATES_H

#include "base/container/buf.h"

#include <time.h>

#define SECONDS_PER_DAY 86400

/* The earlier of two dates or times, of which 0 stands for none. */
static inline uint64_t earlier_ns(uint64_t a_ns, uint64_t b_ns)
{
	return a_ns && b_ns ? min_u64(a_ns, b_ns) : a_ns | b_ns;
}

/* date_ns + shift_ns, kept from 0 to INT64_MAX. */
uint64_t date_shift(uint64_t date_ns, int64_t shift_ns);

struct tm local_time_at(int64_t seconds);

/* The day that a date falls on, counted from 1970-01-01. */
int64_t date_local_day(uint64_t date_ns);

/* `decimals`, from 0 to 9, is how many digits of a second follow. They are cut off, not rounded. */

/* Appends "2026-03-01 10:12:05.250". */
void date_format(struct buf *out, uint64_t date_ns, unsigned int decimals);

/* Appends "2026-03-01T10:12:05.250+01:00", which means the same in every zone. */
void date_format_iso(struct buf *out, uint64_t date_ns, unsigned int decimals);

/* Appends "2026-03-01 10:12:05 to 10:12:20 +01:00". The second day and the first zone are shown if they differ. */
void date_format_span(struct buf *out, uint64_t first_ns, uint64_t last_ns, unsigned int decimals);

#endif
