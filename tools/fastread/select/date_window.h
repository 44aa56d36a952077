/*
 * date_window.h - turns --since and --until into two dates. Where they leave out the day, the recordings decide it.
 */
#ifndef FASTREAD_SELECT_DATE_WINDOW_H
#define FASTREAD_SELECT_DATE_WINDOW_H

#include "fastread/select/moment.h"

/* From since_ns up to but without until_ns. An open end is 0 or TIME_NEVER. */
struct time_window {
	uint64_t since_ns, until_ns;
};

struct date_window {
	struct moment since, until;
	bool is_set, is_placed;
	struct time_window dates; /* once it is placed */
};

/* What the recordings cover. */
struct covered {
	const struct time_window *parts; /* at least one, in any order */
	size_t count;
	bool lacks_end; /* of a pipe, only the start is known */
};

static inline bool time_windows_overlap(struct time_window a, struct time_window b)
{
	return a.since_ns < b.until_ns && b.since_ns < a.until_ns;
}

/* Either text may be NULL, and must outlive the window. Errors here and below are ERROR_USAGE. */
int date_window_parse(struct date_window *window, const char *since, const char *until, uint64_t now_ns,
		      struct error *err);

/* Whether it names a wall-clock time. If not, it also suits recordings without dates, in their own times. */
bool date_window_needs_dates(const struct date_window *window);

/* Whether its place may depend on where exactly the recordings begin and end. */
bool date_window_needs_limits(const struct date_window *window);

/* Refuses a time that could mean two, and a window that is empty. */
int date_window_place(struct date_window *window, const struct covered *covered, struct error *err);

/* From the start of the first part to the end of the last. */
struct time_window covered_whole(const struct covered *covered);

#endif
