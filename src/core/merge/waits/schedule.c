#include "core/merge/waits/schedule.h"

#include <errno.h>
#include <stdlib.h>

struct order {
	uint64_t time_ns;
	enum waits_step step;
};

struct wait_schedule {
	pthread_mutex_t lock; /* guards the two below */
	struct buf given;     /* of struct order */
	uint64_t given_end_ns;

	/* The merger's own. */
	struct buf orders;
	size_t taken_bytes;
	uint64_t end_ns;
	uint64_t gap_from_ns, gap_until_ns; /* the first is TIME_NEVER unless a gap is yet to begin */
	bool in_gap, awaits_gap_end;

	size_t lane_count;
	struct gap_report gaps[]; /* each lane's, and then that of the orders */
};

int wait_schedule_create(struct wait_schedule **out, size_t lane_count)
{
	struct wait_schedule *schedule = calloc(1, sizeof(*schedule) + (lane_count + 1) * sizeof(schedule->gaps[0]));

	if (!schedule)
		return -ENOMEM;
	pthread_mutex_init(&schedule->lock, NULL);
	schedule->given_end_ns = schedule->end_ns = schedule->gap_from_ns = TIME_NEVER;
	schedule->lane_count = lane_count;
	*out = schedule;
	return 0;
}

void wait_schedule_destroy(struct wait_schedule *schedule)
{
	if (!schedule)
		return;
	pthread_mutex_destroy(&schedule->lock);
	buf_free(&schedule->given);
	buf_free(&schedule->orders);
	free(schedule);
}

struct gap_report *wait_schedule_gaps(struct wait_schedule *schedule, size_t lane)
{
	return &schedule->gaps[lane];
}

int wait_schedule_order(struct wait_schedule *schedule, enum waits_step step, uint64_t time_ns)
{
	pthread_mutex_lock(&schedule->lock);
	buf_append(&schedule->given, &(struct order){ time_ns, step }, sizeof(struct order));

	const int rc = schedule->given.failed ? -ENOMEM : 0;
	schedule->given.failed = false;
	pthread_mutex_unlock(&schedule->lock);
	return rc;
}

void wait_schedule_order_end(struct wait_schedule *schedule, uint64_t time_ns)
{
	pthread_mutex_lock(&schedule->lock);
	schedule->given_end_ns = time_ns;
	pthread_mutex_unlock(&schedule->lock);
}

void wait_schedule_order_gap(struct wait_schedule *schedule, uint64_t time_ns)
{
	gap_begin(&schedule->gaps[schedule->lane_count], time_ns);
	gap_end(&schedule->gaps[schedule->lane_count], time_ns);
}

/* Only once the last have been taken, so that the two lists can be swapped, which cannot fail. */
static void fetch_orders(struct wait_schedule *schedule)
{
	if (schedule->taken_bytes < schedule->orders.size || schedule->end_ns != TIME_NEVER)
		return;
	buf_free(&schedule->orders);
	schedule->taken_bytes = 0;
	pthread_mutex_lock(&schedule->lock);
	schedule->orders = schedule->given;
	schedule->end_ns = schedule->given_end_ns;
	schedule->given = (struct buf){ 0 };
	schedule->given_end_ns = TIME_NEVER;
	pthread_mutex_unlock(&schedule->lock);
}

bool wait_schedule_refresh(struct wait_schedule *schedule)
{
	uint64_t until_ns = 0;

	fetch_orders(schedule);
	for (size_t i = 0; i <= schedule->lane_count; i++) {
		const struct gap gap = gap_ask(&schedule->gaps[i]);

		if (gap.from_ns && !schedule->in_gap)
			schedule->gap_from_ns = min_u64(schedule->gap_from_ns, gap.from_ns);
		schedule->awaits_gap_end |= gap.from_ns != 0;
		until_ns = max_u64(until_ns, gap.until_ns);
	}
	schedule->gap_until_ns = until_ns;

	const bool has_ended = schedule->awaits_gap_end && until_ns != TIME_NEVER;
	schedule->awaits_gap_end &= !has_ended;
	return has_ended;
}

static struct order next_order(const struct wait_schedule *schedule)
{
	const struct order gap = schedule->in_gap ? (struct order){ schedule->gap_until_ns, WAITS_GAP_ENDS }
						  : (struct order){ schedule->gap_from_ns, WAITS_GAP_BEGINS };
	struct order order = { schedule->end_ns, WAITS_PAUSE };

	if (schedule->taken_bytes < schedule->orders.size)
		memcpy(&order, schedule->orders.data + schedule->taken_bytes, sizeof(order));
	return gap.time_ns <= order.time_ns ? gap : order;
}

uint64_t wait_schedule_next_ns(const struct wait_schedule *schedule)
{
	return next_order(schedule).time_ns;
}

enum waits_step wait_schedule_take(struct wait_schedule *schedule)
{
	const enum waits_step step = next_order(schedule).step;

	if (step == WAITS_GAP_BEGINS || step == WAITS_GAP_ENDS) {
		schedule->in_gap = step == WAITS_GAP_BEGINS;
		schedule->gap_from_ns = TIME_NEVER;
		return step;
	}
	if (schedule->taken_bytes < schedule->orders.size)
		schedule->taken_bytes += sizeof(struct order);
	else
		schedule->end_ns = TIME_NEVER;
	fetch_orders(schedule);
	return step;
}
