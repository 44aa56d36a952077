/*
 * moment.h - a time as people type it after --since or --until. docs/selecting.md lists the forms.
 */
#ifndef FASTREAD_SELECT_MOMENT_H
#define FASTREAD_SELECT_MOMENT_H

#include "base/error.h"

#include <stdbool.h>

#define MOMENT_LAST_YEAR 2261 /* the last whose nanoseconds since 1970 fit in an int64_t */

enum moment_kind {
	MOMENT_ABSENT,
	MOMENT_EXACT,	   /* now, -5min, @1772356325 */
	MOMENT_CALENDAR,   /* 10:12, Mar 1 10:12, 2026-03-01T10:12Z */
	MOMENT_FROM_START, /* start+5s */
	MOMENT_FROM_END,   /* end-5s */
	MOMENT_FROM_SINCE, /* +5s */
};

struct moment {
	enum moment_kind kind;
	const char *text;
	uint64_t date_ns; /* of MOMENT_EXACT */
	int64_t shift_ns; /* of the last three kinds */

	/* Of MOMENT_CALENDAR. The year, or all of the first three, are 0 if they were left out. */
	int year, month, day;
	uint64_t time_of_day_ns;
	bool has_zone;
	int zone_seconds; /* east of UTC */
};

/* Text that is no time is ERROR_USAGE. The text must outlive *out. */
int moment_parse(const char *text, uint64_t now_ns, struct moment *out, struct error *err);

/* Whether it may mean that day, counted from 1970-01-01. */
bool moment_fits_day(const struct moment *moment, int64_t day);

/* The day of a MOMENT_CALENDAR that has a year. */
int64_t moment_day(const struct moment *moment);

/*
 * The dates that a MOMENT_CALENDAR stands for on that day, rising. Returns how many: 2 in the hour that is repeated
 * when the clocks go back, else 1. A time in the hour that they skip is read as if they had not changed yet.
 */
size_t moment_readings(const struct moment *moment, int64_t day, uint64_t out_ns[static 2]);

#endif
