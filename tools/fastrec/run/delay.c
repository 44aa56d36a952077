#include "fastrec/run/delay.h"

#include "base/time/clock.h"

void delay_start(struct delay *delay, const struct buf *windows, uint64_t now_ns)
{
	*delay = (struct delay){
		.windows = (const struct window *)windows->data,
		.count = windows->size / sizeof(struct window),
		.origin_ns = now_ns,
	};
	delay->inside = delay->count > 0 && delay->windows->start_ns == 0;
}

uint64_t delay_deadline_ns(const struct delay *delay)
{
	if (delay->count == 0)
		return TIME_NEVER;

	const uint64_t offset_ns = delay->inside ? delay->windows->end_ns : delay->windows->start_ns;
	return offset_ns == TIME_NEVER ? TIME_NEVER : delay->origin_ns + offset_ns;
}

enum delay_action delay_take(struct delay *delay, uint64_t now_ns)
{
	if (now_ns < delay_deadline_ns(delay))
		return DELAY_NOTHING;
	delay->inside = !delay->inside;
	if (delay->inside)
		return DELAY_ENABLE;
	delay->windows++;
	delay->count--;
	return delay->count ? DELAY_DISABLE : DELAY_FINISH;
}
