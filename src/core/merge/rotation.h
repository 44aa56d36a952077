/*
 * rotation.h - the times at which the stream is cut: its start, its rotations and its end.
 *
 * Threads: any one thread gives orders; the rest is the merger's. An order is stamped when it is given, and carried
 *          out when the ordered stream gets to that time.
 */
#ifndef FASTREC_CORE_MERGE_ROTATION_H
#define FASTREC_CORE_MERGE_ROTATION_H

#include "base/time/clock.h"

#include <pthread.h>
#include <stdbool.h>

#define ROTATION_MAX_REQUESTS 1024	  /* more than this many waiting rotations merge into the last */
#define TRIGGER_QUIET_NS (10 * NS_PER_MS) /* hits this soon after one that rotated are merged into it */

struct rotation_orders {
	uint64_t start_ns;   /* TIME_NEVER until it is ordered */
	bool released;	     /* the stream may pass its start */
	uint64_t stop_ns;    /* TIME_NEVER until it is ordered */
	uint64_t request_ns; /* the oldest rotation that waits, or TIME_NEVER */
};

/* The fields are this module's own. */
struct rotation {
	pthread_mutex_t lock; /* guards the orders and the queue */
	struct rotation_orders orders;
	uint64_t requests[ROTATION_MAX_REQUESTS];
	uint64_t requested, served;

	/* The merger's. */
	struct rotation_orders seen; /* as of the last rotation_refresh() */
	bool started;
	uint64_t period_ns, tick_ns;
	uint64_t trigger_ns, quiet_until_ns;
};

/* period_ns is 0 for no timed rotation. */
void rotation_init(struct rotation *rotation, uint64_t period_ns);
void rotation_free(struct rotation *rotation);

void rotation_order_start(struct rotation *rotation, uint64_t time_ns);
void rotation_order_release(struct rotation *rotation);
void rotation_order_rotation(struct rotation *rotation, uint64_t time_ns);
void rotation_order_stop(struct rotation *rotation, uint64_t time_ns);

/* Takes in the orders given so far, and returns them. */
struct rotation_orders rotation_refresh(struct rotation *rotation);

/* A trigger event fired: the file ends just after it. */
void rotation_note_trigger(struct rotation *rotation, uint64_t time_ns);

/* The time of the next cut, the start being the first; TIME_NEVER if none is planned. */
uint64_t rotation_next_cut(const struct rotation *rotation);

/* That cut has been made. Nothing came between it and resumes_ns, so timed cuts in between are skipped. */
void rotation_cut_made(struct rotation *rotation, uint64_t resumes_ns);

#endif
