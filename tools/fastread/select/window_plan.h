/*
 * window_plan.h - places the window among the recordings, and marks those that need not be read.
 *
 * Of each run, every file from the first to the last that the window touches is read, so no gap appears in between.
 */
#ifndef FASTREAD_SELECT_WINDOW_PLAN_H
#define FASTREAD_SELECT_WINDOW_PLAN_H

#include "fastread/input/failures.h"
#include "fastread/input/input_list.h"

/* Parse `window`, set the next two fields and zero the rest. */
struct window_plan {
	struct date_window window;
	bool is_default;       /* no input was named, and perf.data is the only one */
	bool ignores_switches; /* see struct stream_config */

	/* Once the window is placed. */
	bool has_dates;		  /* else both windows are in the recordings' own times */
	struct time_window whole; /* what the recordings cover */
	uint64_t skipped_files;
	bool follows_switches; /* a sample of sched:sched_switch before the window may begin a wait in it */
};

/*
 * For the sources from `first` on. The window stays unplaced if none of them tells of its times, as with a pipe. It is
 * a fatal failure if it lies outside them all.
 */
void plan_sources(struct window_plan *plan, struct input_list *sources, size_t first, struct failures *failures);

/* Places it by the first sample of a recording that is already being read. */
void plan_at_sample(struct window_plan *plan, const struct data_info *info, uint64_t time_ns,
		    struct failures *failures);

/* Returns 0, or describes why the window cannot be applied to a recording with this clock. */
int plan_check_clock(const struct window_plan *plan, const struct wall_clock *clock, const char *name,
		     struct error *err);

/* The window in a recording's own times. It is empty while it is unplaced. */
struct time_window plan_own_times(const struct window_plan *plan, const struct wall_clock *clock);

/* Appends a message that says that the window has no samples, and what the recordings do cover. */
void plan_describe_empty(const struct window_plan *plan, struct buf *out);

#endif
