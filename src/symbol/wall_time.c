#include "symbol/wall_time.h"

#include "base/time/clock.h"
#include "io/read/wall_clock.h"

#include <sys/stat.h>
#include <sys/utsname.h>

#define DRIFT_NS (60 * NS_PER_S) /* between perf's clock and CLOCK_BOOTTIME */

/*
 * perf's own clock counts from a boot. On this host that is the current one, or an earlier one.
 * TIME_NEVER if unknown.
 */
static uint64_t latest_offset(const struct data_info *info, uint64_t end_ns)
{
	struct data_cursor times = data_info_feature(info, FEATURE_SAMPLE_TIME);
	uint64_t offset_ns = TIME_NEVER;
	struct utsname machine;

	if (info->event_count && info->events[0]->attr.use_clockid)
		return TIME_NEVER;
	if (uname(&machine) == 0 && strcmp(machine.nodename, data_info_text(info, FEATURE_HOSTNAME)) == 0)
		offset_ns = clock_now_ns(CLOCK_REALTIME) - clock_now_ns(CLOCK_BOOTTIME) + DRIFT_NS;
	cursor_u64(&times);
	return end_ns == TIME_NEVER ? offset_ns : min_u64(offset_ns, sub_or_zero(end_ns, cursor_u64(&times)));
}

struct wall_time wall_time_of_recording(const struct recording *recording)
{
	const struct data_info *info = recording->info;
	const struct wall_clock recorded = wall_clock_of(info);
	struct wall_time clock = { .end_ns = TIME_NEVER };
	struct stat status;

	if (recording->path && stat(recording->path, &status) == 0 && S_ISREG(status.st_mode))
		clock.end_ns = ns_from_timespec(status.st_mtim);
	clock.offset_ns = recorded.has_dates ? recorded.offset_ns : latest_offset(info, clock.end_ns);
	clock.has_offset = clock.offset_ns != TIME_NEVER;
	return clock;
}

uint64_t wall_time_at(const struct wall_time *clock, uint64_t time_ns)
{
	return clock->has_offset && time_ns ? min_u64(time_ns + clock->offset_ns, clock->end_ns) : clock->end_ns;
}
