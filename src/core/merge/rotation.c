#include "core/merge/rotation.h"

#include "base/util.h"

void rotation_init(struct rotation *rotation, uint64_t period_ns)
{
	const struct rotation_orders none = { .start_ns = TIME_NEVER, .stop_ns = TIME_NEVER, .request_ns = TIME_NEVER };

	*rotation = (struct rotation){
		.orders = none, .seen = none, .period_ns = period_ns, .tick_ns = TIME_NEVER, .trigger_ns = TIME_NEVER
	};
	pthread_mutex_init(&rotation->lock, NULL);
}

void rotation_free(struct rotation *rotation)
{
	pthread_mutex_destroy(&rotation->lock);
}

void rotation_order_start(struct rotation *rotation, uint64_t time_ns)
{
	pthread_mutex_lock(&rotation->lock);
	rotation->orders.start_ns = time_ns;
	pthread_mutex_unlock(&rotation->lock);
}

void rotation_order_release(struct rotation *rotation)
{
	pthread_mutex_lock(&rotation->lock);
	rotation->orders.released = true;
	pthread_mutex_unlock(&rotation->lock);
}

void rotation_order_rotation(struct rotation *rotation, uint64_t time_ns)
{
	pthread_mutex_lock(&rotation->lock);
	if (rotation->orders.stop_ns == TIME_NEVER) {
		if (rotation->requested - rotation->served < ROTATION_MAX_REQUESTS)
			rotation->requested++;
		rotation->requests[(rotation->requested - 1) % ROTATION_MAX_REQUESTS] = time_ns;
	}
	pthread_mutex_unlock(&rotation->lock);
}

void rotation_order_stop(struct rotation *rotation, uint64_t time_ns)
{
	pthread_mutex_lock(&rotation->lock);
	rotation->orders.stop_ns = min_u64(rotation->orders.stop_ns, time_ns);
	pthread_mutex_unlock(&rotation->lock);
}

static void copy_orders(struct rotation *rotation, uint64_t newly_served)
{
	pthread_mutex_lock(&rotation->lock);
	rotation->served += newly_served;
	rotation->seen = rotation->orders;
	if (rotation->served < rotation->requested)
		rotation->seen.request_ns = rotation->requests[rotation->served % ROTATION_MAX_REQUESTS];
	pthread_mutex_unlock(&rotation->lock);
}

struct rotation_orders rotation_refresh(struct rotation *rotation)
{
	copy_orders(rotation, 0);
	return rotation->seen;
}

void rotation_note_trigger(struct rotation *rotation, uint64_t time_ns)
{
	if (!rotation->started || time_ns < rotation->quiet_until_ns || rotation->trigger_ns != TIME_NEVER)
		return;
	rotation->trigger_ns = time_ns + 1;
	rotation->quiet_until_ns = time_ns + TRIGGER_QUIET_NS;
}

uint64_t rotation_next_cut(const struct rotation *rotation)
{
	if (!rotation->started)
		return rotation->seen.released ? rotation->seen.start_ns : TIME_NEVER;

	const uint64_t tick_ns = rotation->tick_ns < rotation->seen.stop_ns ? rotation->tick_ns : TIME_NEVER;
	return min_u64(min_u64(rotation->seen.request_ns, rotation->trigger_ns), tick_ns);
}

void rotation_cut_made(struct rotation *rotation, uint64_t resumes_ns)
{
	const uint64_t cut_ns = rotation_next_cut(rotation);

	if (!rotation->started) {
		rotation->started = true;
		if (rotation->period_ns)
			rotation->tick_ns = cut_ns + rotation->period_ns;
	} else if (cut_ns == rotation->seen.request_ns) {
		copy_orders(rotation, 1);
	} else if (cut_ns == rotation->trigger_ns) {
		rotation->trigger_ns = TIME_NEVER;
	} else {
		/* Whole periods from the start, so that the timer does not drift. */
		const uint64_t idle_ns = sub_or_zero(min_u64(resumes_ns, rotation->seen.stop_ns), cut_ns);

		rotation->tick_ns += (idle_ns / rotation->period_ns + 1) * rotation->period_ns;
	}
}
