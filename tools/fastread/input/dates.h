/*
 * dates.h - prints dates, which are nanoseconds since 1970, in the local time zone. --since reads each form back.
 */
#ifndef FASTREAD_INPUT_DATES_H
#define FASTREAD_INPUT_DATES_H

#include "base/container/buf.h"

/* `decimals`, from 0 to 9, is how many digits of a second follow. They are cut off, not rounded. */

/* Appends "2026-03-01 10:12:05.250". */
void date_format(struct buf *out, uint64_t date_ns, unsigned int decimals);

/* Appends "2026-03-01T10:12:05.250+01:00", which means the same in every zone. */
void date_format_iso(struct buf *out, uint64_t date_ns, unsigned int decimals);

/* Appends "2026-03-01 10:12:05 to 10:12:20 +01:00". The second day and the first zone are shown if they differ. */
void date_format_span(struct buf *out, uint64_t first_ns, uint64_t last_ns, unsigned int decimals);

#endif
