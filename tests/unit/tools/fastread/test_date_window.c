#include "fastread/select/date_window.h"

#include "base/time/clock.h"
#include "fastread/input/dates.h"

#include <criterion/criterion.h>
#include <inttypes.h>
#include <stdlib.h>

#define BERLIN "CET-1CEST,M3.5.0,M10.5.0/3"
#define TEN_O_CLOCK (UINT64_C(1772355600) * NS_PER_S) /* on 2026-03-01, in Berlin */
#define MINUTE (60 * NS_PER_S)
#define HOUR (60 * MINUTE)
#define NOW (TEN_O_CLOCK + 2 * HOUR)

static struct buf text;
static struct error err;

static void set_zone(const char *zone)
{
	setenv("TZ", zone, 1);
	tzset();
}

static void set_up(void)
{
	set_zone(BERLIN);
}

static void tear_down(void)
{
	buf_free(&text);
}

TestSuite(date_window, .init = set_up, .fini = tear_down);

static int place(const char *since, const char *until, struct covered covered, struct time_window *out)
{
	struct date_window window;
	int rc = date_window_parse(&window, since, until, NOW, &err);

	if (rc == 0)
		rc = date_window_place(&window, &covered, &err);
	cr_assert(rc == 0 || err.kind == ERROR_USAGE);
	*out = window.dates;
	return rc;
}

/* The window as text, or the error, for one recording. */
static const char *placed(const char *since, const char *until, uint64_t first_ns, uint64_t length_ns)
{
	const struct time_window part = { first_ns, first_ns + length_ns };
	struct time_window dates;

	if (place(since, until, (struct covered){ &part, 1, false }, &dates) < 0)
		return err.text;
	buf_truncate(&text, 0);
	if (until)
		date_format_span(&text, dates.since_ns, dates.until_ns, 0);
	else
		date_format_iso(&text, dates.since_ns, 3);
	return buf_text(&text);
}

static const char *since_of(const char *since)
{
	return placed(since, NULL, TEN_O_CLOCK, HOUR);
}

static void expect_all(const char *const *forms, size_t count, const char *expected)
{
	for (size_t i = 0; i < count; i++)
		cr_expect_str_eq(since_of(forms[i]), expected, "'%s' gives %s", forms[i], since_of(forms[i]));
}

Test(date_window, forms_of_one_minute)
{
	static const char *const forms[] = {
		"10:12",
		" 10:12:00\r\n",
		"\"10:12\"",
		"10:12 AM",
		"10:12\u202fam",
		"9:12Z",
		"09:12 UTC",
		"4:12 -0500",
		"today 10:12",
		"2026-03-01 10:12",
		"2026/3/1 10:12",
		"1.3.2026, 10:12",
		"2026-03-01_10:12",
		"[2026-03-01 10:12:00]",
		"2026-03-01T14:42+05:30",
		"2026-03-01 11:12 GMT+2",
		"2026-02-28t23:12-10",
		"20260301T091200Z",
		"202603011012",
		"Mar  1 10:12:00",
		"Sun Mar  1 10:12:00 CET 2026",
		"Sun 2026-03-01 11:12:00 CEST",
		"Sun, 01 Mar 2026 09:12:00 +0000",
		"March 1, 2026 at 10:12",
		"@1772356320",
		"1772356320",
		"-108min",
		"\u2212108 min",
		"1h48m ago",
		"108 Minutes Ago",
		"108m",
		"now-108m",
		"now - 1.8h",
		"+12min",
		"start+12min",
		"END-48min",
	};

	expect_all(forms, ARRAY_SIZE(forms), "2026-03-01T10:12:00.000+01:00");
}

Test(date_window, fractions)
{
	static const char *const forms[] = { "10:12:05.25",	 "10:12:05,250",   "10:12:05.2500000000001",
					     "2026030110120525", "@1772356325.25", "1772356325250" };

	expect_all(forms, ARRAY_SIZE(forms), "2026-03-01T10:12:05.250+01:00");
}

Test(date_window, midnight)
{
	static const char *const forms[] = { "2026-03-01", "today", "12am", "0:00", "yesterday 24:00", "1 March" };

	expect_all(forms, ARRAY_SIZE(forms), "2026-03-01T00:00:00.000+01:00");
	cr_expect_str_eq(since_of("12:30pm"), "2026-03-01T12:30:00.000+01:00");
}

Test(date_window, refusals)
{
	static const char *const forms[] = {
		"",	      "10",	    "0",	  "10.12",    "1012",	      "10:1",	     "10:123",
		"10:60",      "24:01",	    "13:00 pm",	  "24:00 am", "10:12 10:13",  "10:12 EST",   "10:12+15",
		"01/03/2026", "2026-02-30", "2026-13-01", "2026-03",  "2026-03-011",  "1969-12-31",  "9999-01-01",
		"Feb 30",     "monday",	    "mon 10:12",  "now 5min", "-5min ago",    "-5",	     "--5min",
		"start-",     "ago",	    "2026",	  "@",	      "@99999999999", "10:12 pm pm", "today 2026-03-01",
	};

	for (size_t i = 0; i < ARRAY_SIZE(forms); i++)
		cr_expect(*since_of(forms[i]) == '\'', "'%s' gives %s", forms[i], since_of(forms[i]));
}

Test(date_window, a_time_of_day_is_placed_by_the_recordings)
{
	const uint64_t evening = TEN_O_CLOCK - 11 * HOUR;

	cr_expect_str_eq(placed("23:50", "0:10", evening, 2 * HOUR),
			 "2026-02-28 23:50:00 to 2026-03-01 00:10:00 +01:00");
	cr_expect_str_eq(placed("0:10", NULL, evening, 2 * HOUR), "2026-03-01T00:10:00.000+01:00");
	cr_expect_str_eq(placed("22:00", NULL, evening + 90 * MINUTE, MINUTE), "2026-02-28T22:00:00.000+01:00");
	cr_expect_str_eq(placed("23:00", NULL, evening + 4 * HOUR, MINUTE), "2026-03-01T23:00:00.000+01:00");
	cr_expect_str_eq(placed("9:00", "9:30", TEN_O_CLOCK, 24 * HOUR), "2026-03-02 09:00:00 to 09:30:00 +01:00");
	cr_expect_str_eq(placed("10:12", "2026-03-03 10:15", TEN_O_CLOCK, 99 * HOUR),
			 "2026-03-03 10:12:00 to 10:15:00 +01:00");
	cr_expect(strstr(placed("9:50", "10:10", TEN_O_CLOCK, 24 * HOUR),
			 "2026-03-01T09:50:00+01:00 or 2026-03-02T09:50:00+01:00"));
	cr_expect(strstr(placed("10:12:00.5", NULL, TEN_O_CLOCK, 49 * HOUR),
			 "03-03T10:12:00.5+01:00 or a day in between"));
}

Test(date_window, a_day_without_files_is_no_reading)
{
	const struct time_window parts[] = { { TEN_O_CLOCK + 28 * HOUR, TEN_O_CLOCK + 29 * HOUR },
					     { TEN_O_CLOCK - HOUR, TEN_O_CLOCK + HOUR } };
	const struct covered covered = { parts, 2, false };
	struct time_window dates;

	cr_expect(place("10:00", NULL, covered, &dates) == 0 && dates.since_ns == TEN_O_CLOCK);
	cr_expect(place("13:55", NULL, covered, &dates) == 0 && dates.since_ns == parts[0].since_ns - 5 * MINUTE);
	cr_expect(place("12:30", NULL, covered, &dates) < 0);
}

Test(date_window, the_clocks_change)
{
	const uint64_t back = UINT64_C(1792890000) * NS_PER_S, forward = UINT64_C(1774746000) * NS_PER_S;

	cr_expect_str_eq(placed("2:10", "2:20", back - HOUR, HOUR), "2026-10-25 02:10:00 to 02:20:00 +02:00");
	cr_expect_str_eq(placed("2:10", "2:20", back, HOUR), "2026-10-25 02:10:00 to 02:20:00 +01:00");
	cr_expect_str_eq(placed("2026-10-25 2:50+02:00", "2:10", back - HOUR, 2 * HOUR),
			 "2026-10-25 02:50:00 +02:00 to 02:10:00 +01:00");
	cr_expect(strstr(placed("1:50", "2:10", back - 2 * HOUR, 4 * HOUR),
			 "T02:10:00+02:00 or 2026-10-25T02:10:00+01:00"));
	cr_expect_str_eq(placed("2:30", NULL, forward, HOUR), "2026-03-29T03:30:00.000+02:00");
}

Test(date_window, empty_windows)
{
	cr_expect(strstr(placed("10:12", "10:12:00", TEN_O_CLOCK, HOUR), "is empty"));
	cr_expect(strstr(placed("-5min", "-10min", TEN_O_CLOCK, HOUR), "is empty"));
	cr_expect(strstr(placed("2026-03-01", "2026-03-01", TEN_O_CLOCK, HOUR), "is empty"));
}

/* Over a year, in zones with half hours and with either summer. The step is no multiple of a second. */
Test(date_window, what_is_printed_reads_back)
{
	static const char *const zones[] = { BERLIN, "UTC0", "NST3:30NDT,M3.2.0,M11.1.0", "<+14>-14",
					     "<+1030>-10:30<+11>-11,M10.1.0,M4.1.0" };

	for (size_t zone = 0; zone < ARRAY_SIZE(zones); zone++) {
		set_zone(zones[zone]);
		for (uint64_t date_ns = NOW; date_ns < NOW + 366 * (24 * HOUR); date_ns += 173 * MINUTE + 123456789) {
			const struct time_window part = { date_ns - MINUTE, date_ns + MINUTE };
			const size_t local = strlen("2026-03-01T10:12:05.123456789+01:00") + 1;
			const size_t forms[] = { 0, local, local + strlen("2026-03-01 ") };
			struct time_window dates;

			buf_truncate(&text, 0);
			date_format_iso(&text, date_ns, 9);
			buf_extend(&text, 1);
			date_format(&text, date_ns, 9);
			for (size_t i = 0; i < ARRAY_SIZE(forms); i++) {
				const char *form = buf_text(&text) + forms[i];

				if (place(form, NULL, (struct covered){ &part, 1, false }, &dates) < 0 ||
				    dates.since_ns != date_ns)
					cr_assert_fail("'%s' in %s is not %" PRIu64, form, zones[zone], date_ns);
			}
		}
	}
}
