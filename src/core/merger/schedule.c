#include "core/merger/schedule.h"

#include "base/util.h"

void schedule_init(struct schedule *schedule, uint64_t period_ns)
{
	const struct schedule_orders none = { .start_ns = TIME_NEVER, .stop_ns = TIME_NEVER, .request_ns = TIME_NEVER };

	*schedule = (struct schedule){
		.orders = none, .seen = none, .period_ns = period_ns, .tick_ns = TIME_NEVER, .trigger_ns = TIME_NEVER
	};
	pthread_mutex_init(&schedule->lock, NULL);
}

void schedule_free(struct schedule *schedule)
{
	pthread_mutex_destroy(&schedule->lock);
}

void schedule_order_start(struct schedule *schedule, uint64_t time_ns)
{
	pthread_mutex_lock(&schedule->lock);
	schedule->orders.start_ns = time_ns;
	pthread_mutex_unlock(&schedule->lock);
}

void schedule_order_release(struct schedule *schedule)
{
	pthread_mutex_lock(&schedule->lock);
	schedule->orders.released = true;
	pthread_mutex_unlock(&schedule->lock);
}

void schedule_order_rotation(struct schedule *schedule, uint64_t time_ns)
{
	pthread_mutex_lock(&schedule->lock);
	if (schedule->orders.stop_ns == TIME_NEVER) {
		if (schedule->requested - schedule->served < SCHEDULE_MAX_REQUESTS)
			schedule->requested++;
		schedule->requests[(schedule->requested - 1) % SCHEDULE_MAX_REQUESTS] = time_ns;
	}
	pthread_mutex_unlock(&schedule->lock);
}

void schedule_order_stop(struct schedule *schedule, uint64_t time_ns)
{
	pthread_mutex_lock(&schedule->lock);
	schedule->orders.stop_ns = min_u64(schedule->orders.stop_ns, time_ns);
	pthread_mutex_unlock(&schedule->lock);
}

static void copy_orders(struct schedule *schedule, uint64_t newly_served)
{
	pthread_mutex_lock(&schedule->lock);
	schedule->served += newly_served;
	schedule->seen = schedule->orders;
	if (schedule->served < schedule->requested)
		schedule->seen.request_ns = schedule->requests[schedule->served % SCHEDULE_MAX_REQUESTS];
	pthread_mutex_unlock(&schedule->lock);
}

void schedule_refresh(struct schedule *schedule)
{
	copy_orders(schedule, 0);
}

void schedule_note_trigger(struct schedule *schedule, uint64_t time_ns)
{
	if (!schedule->started || time_ns < schedule->quiet_until_ns || schedule->trigger_ns != TIME_NEVER)
		return;
	schedule->trigger_ns = time_ns + 1;
	schedule->quiet_until_ns = time_ns + TRIGGER_QUIET_NS;
}

uint64_t schedule_next_cut(const struct schedule *schedule)
{
	if (!schedule->started)
		return schedule->seen.released ? schedule->seen.start_ns : TIME_NEVER;

	const uint64_t tick_ns = schedule->tick_ns < schedule->seen.stop_ns ? schedule->tick_ns : TIME_NEVER;
	return min_u64(min_u64(schedule->seen.request_ns, schedule->trigger_ns), tick_ns);
}

void schedule_cut_made(struct schedule *schedule, uint64_t resumes_ns)
{
	const uint64_t cut_ns = schedule_next_cut(schedule);

	if (!schedule->started) {
		schedule->started = true;
		if (schedule->period_ns)
			schedule->tick_ns = cut_ns + schedule->period_ns;
	} else if (cut_ns == schedule->seen.request_ns) {
		copy_orders(schedule, 1);
	} else if (cut_ns == schedule->trigger_ns) {
		schedule->trigger_ns = TIME_NEVER;
	} else {
		/* Whole periods from the start, so that the timer does not drift. */
		const uint64_t idle_ns = sub_or_zero(min_u64(resumes_ns, schedule->seen.stop_ns), cut_ns);

		schedule->tick_ns += (idle_ns / schedule->period_ns + 1) * schedule->period_ns;
	}
}
