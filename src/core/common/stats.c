#include "core/common/stats.h"

bool warn_of_shares(const struct notifier *notifier, const struct event_stats *events, size_t count)
{
	bool any = false;

	for (const struct event_stats *event = events; event < events + count; event++) {
		if (event->running_share < 0 || event->running_share >= FULL_RUNNING_SHARE)
			continue;
		notify(notifier, NOTE_WARNING,
		       "'%s' had a counter for only %.0f%% of the time, and took no samples in the rest; record fewer "
		       "hardware events or less precise ones, or stop other profilers",
		       event->name, 100 * event->running_share);
		any = true;
	}
	return any;
}

const char *loss_cause(bool shed, bool lacked_cpu)
{
	if (lacked_cpu)
		return "because other tasks kept the recorder from a CPU; run it with CAP_SYS_NICE and no real-time "
		       "limits, so that it can go first, or raise -m and --buffer-size";
	if (shed)
		return "because the output could not keep up; raise --buffer-size, write somewhere faster, or sample "
		       "less";
	return "because a ring was full; raise -m, or sample less";
}
