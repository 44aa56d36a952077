#include "io/write/path/stamp.h"

#include "base/time/clock.h"
#include "base/util.h"

#include <stdio.h>

#define FIRST_YEAR 1970
#define LAST_YEAR 9998

uint64_t stamp_of_time(uint64_t time_ns)
{
	struct tm local = { 0 };

	localtime_r(&(time_t){ (time_t)(time_ns / NS_PER_S) }, &local);

	const int64_t stamp = (int64_t)(time_ns / (10 * NS_PER_MS)) + local.tm_gmtoff * 100;
	return stamp > 0 ? (uint64_t)stamp : 1;
}

void stamp_format(uint64_t stamp, char text[static STAMP_LENGTH + 1])
{
	struct tm parts;

	gmtime_r(&(time_t){ (time_t)(stamp / 100) }, &parts);
	strftime(text, STAMP_LENGTH + 1, "%Y%m%d%H%M%S", &parts);
	snprintf(text + STAMP_LENGTH - 2, 3, "%02u", (unsigned)(stamp % 100));
}

static int32_t two_digits(const char *at)
{
	return (at[0] - '0') * 10 + (at[1] - '0');
}

uint64_t stamp_parse(const char *text)
{
	char again[STAMP_LENGTH + 1];

	if (strspn(text, "0123456789") != STAMP_LENGTH || text[STAMP_LENGTH])
		return 0;

	const int32_t year = two_digits(text) * 100 + two_digits(text + 2);
	struct tm parts = {
		.tm_year = year - 1900,
		.tm_mon = two_digits(text + 4) - 1,
		.tm_mday = two_digits(text + 6),
		.tm_hour = two_digits(text + 8),
		.tm_min = two_digits(text + 10),
		.tm_sec = two_digits(text + 12),
	};
	if (year < FIRST_YEAR || year > LAST_YEAR)
		return 0;

	/* timegm() takes 31 February for a day in March. */
	const uint64_t stamp = (uint64_t)timegm(&parts) * 100 + (uint64_t)two_digits(text + 14);
	stamp_format(stamp, again);
	return strcmp(text, again) == 0 ? stamp : 0;
}

int stamp_compare(const void *one, const void *other)
{
	return compare_numbers(load_u64(one), load_u64(other));
}
