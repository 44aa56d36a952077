/*
 * delay.h - turns the windows of -D into things to do at given times.
 */
#ifndef FASTREC_TOOL_DELAY_H
#define FASTREC_TOOL_DELAY_H

#include "fastrec/options/options.h"

enum delay_action {
	DELAY_NOTHING,
	DELAY_ENABLE,
	DELAY_DISABLE,
	DELAY_FINISH, /* the last window is over */
};

/* Zeroed memory is a delay with nothing to do. */
struct delay {
	const struct window *windows; /* those that have not ended */
	size_t count;
	bool inside; /* the first of them has begun */
	uint64_t origin_ns;
};

/* A window that starts at 0 is taken to have begun, since such a recording starts enabled. */
void delay_start(struct delay *delay, const struct buf *windows, uint64_t now_ns);

/* When there is next something to do, or TIME_NEVER. */
uint64_t delay_deadline_ns(const struct delay *delay);

/* Call it until it returns DELAY_NOTHING. */
enum delay_action delay_take(struct delay *delay, uint64_t now_ns);

#endif
