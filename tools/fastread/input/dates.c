#include "fastread/input/dates.h"

#include "base/time/clock.h"

#include <inttypes.h>
#include <stdlib.h>

uint64_t date_shift(uint64_t date_ns, int64_t shift_ns)
{
	date_ns = min_u64(date_ns, INT64_MAX);
	return shift_ns < 0 ? sub_or_zero(date_ns, -(uint64_t)shift_ns)
			    : min_u64(date_ns + (uint64_t)shift_ns, INT64_MAX);
}

struct tm local_time_at(int64_t seconds)
{
	struct tm local = { 0 };

	localtime_r(&(time_t){ (time_t)seconds }, &local);
	return local;
}

static struct tm local_time_of(uint64_t date_ns)
{
	return local_time_at((int64_t)(date_ns / NS_PER_S));
}

int64_t date_local_day(uint64_t date_ns)
{
	const int64_t seconds = (int64_t)(min_u64(date_ns, INT64_MAX) / NS_PER_S);

	return (seconds + local_time_at(seconds).tm_gmtoff) / SECONDS_PER_DAY;
}

static void append_day(struct buf *out, const struct tm *local, char separator)
{
	buf_printf(out, "%04d-%02d-%02d%c", local->tm_year + 1900, local->tm_mon + 1, local->tm_mday, separator);
}

static void append_time(struct buf *out, const struct tm *local, uint64_t date_ns, unsigned int decimals)
{
	buf_printf(out, "%02d:%02d:%02d.%09" PRIu64, local->tm_hour, local->tm_min, local->tm_sec, date_ns % NS_PER_S);
	if (!out->failed)
		buf_truncate(out, out->size - (decimals ? 9 - min_u64(decimals, 9) : 10));
}

static void append_zone(struct buf *out, const char *before, const struct tm *local)
{
	const int minutes = abs((int)(local->tm_gmtoff / 60));

	buf_printf(out, "%s%c%02d:%02d", before, local->tm_gmtoff < 0 ? '-' : '+', minutes / 60, minutes % 60);
}

void date_format(struct buf *out, uint64_t date_ns, unsigned int decimals)
{
	const struct tm local = local_time_of(date_ns);

	append_day(out, &local, ' ');
	append_time(out, &local, date_ns, decimals);
}

void date_format_iso(struct buf *out, uint64_t date_ns, unsigned int decimals)
{
	const struct tm local = local_time_of(date_ns);

	append_day(out, &local, 'T');
	append_time(out, &local, date_ns, decimals);
	append_zone(out, "", &local);
}

void date_format_span(struct buf *out, uint64_t first_ns, uint64_t last_ns, unsigned int decimals)
{
	const struct tm first = local_time_of(first_ns), last = local_time_of(last_ns);

	date_format(out, first_ns, decimals);
	if (first.tm_gmtoff != last.tm_gmtoff)
		append_zone(out, " ", &first);
	buf_printf(out, " to ");
	if (first.tm_year != last.tm_year || first.tm_yday != last.tm_yday)
		append_day(out, &last, ' ');
	append_time(out, &last, last_ns, decimals);
	append_zone(out, " ", &last);
}
