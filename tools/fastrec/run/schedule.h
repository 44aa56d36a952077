/*
 * schedule.h - turns the windows of -D into things to do at given times.
 */
#ifndef FASTREC_TOOL_SCHEDULE_H
#define FASTREC_TOOL_SCHEDULE_H

#include "fastrec/options/options.h"

enum schedule_action {
	SCHEDULE_NOTHING,
	SCHEDULE_ENABLE,
	SCHEDULE_DISABLE,
	SCHEDULE_FINISH, /* the last window is over */
};

/* Zeroed memory is a schedule with nothing to do. */
struct schedule {
	const struct window *windows; /* those that have not ended */
	size_t count;
	bool inside; /* the first of them has begun */
	uint64_t origin_ns;
};

/* A window that starts at 0 is taken to have begun, since such a recording starts enabled. */
void schedule_start(struct schedule *schedule, const struct buf *windows, uint64_t now_ns);

/* When there is next something to do, or TIME_NEVER. */
uint64_t schedule_deadline_ns(const struct schedule *schedule);

/* Call it until it returns SCHEDULE_NOTHING. */
enum schedule_action schedule_take(struct schedule *schedule, uint64_t now_ns);

#endif
