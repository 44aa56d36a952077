#include "fastrec/run/schedule.h"

#include "base/clock.h"

void schedule_start(struct schedule *schedule, const struct buf *windows, uint64_t now_ns)
{
	*schedule = (struct schedule){
		.windows = (const struct window *)windows->data,
		.count = windows->size / sizeof(struct window),
		.origin_ns = now_ns,
	};
	schedule->inside = schedule->count > 0 && schedule->windows->start_ns == 0;
}

uint64_t schedule_deadline_ns(const struct schedule *schedule)
{
	if (schedule->count == 0)
		return TIME_NEVER;

	const uint64_t offset_ns = schedule->inside ? schedule->windows->end_ns : schedule->windows->start_ns;
	return offset_ns == TIME_NEVER ? TIME_NEVER : schedule->origin_ns + offset_ns;
}

enum schedule_action schedule_take(struct schedule *schedule, uint64_t now_ns)
{
	if (now_ns < schedule_deadline_ns(schedule))
		return SCHEDULE_NOTHING;
	schedule->inside = !schedule->inside;
	if (schedule->inside)
		return SCHEDULE_ENABLE;
	schedule->windows++;
	schedule->count--;
	return schedule->count ? SCHEDULE_DISABLE : SCHEDULE_FINISH;
}
