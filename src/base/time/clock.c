#include "base/time/clock.h"

uint64_t clock_now_ns(clockid_t clock)
{
	struct timespec now = { 0 };

	clock_gettime(clock, &now);
	return ns_from_timespec(now);
}
