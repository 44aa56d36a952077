#include "base/system/file.h"
#include "base/time/clock.h"
#include "io/write/path/series.h"

#include <criterion/criterion.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#define NEW_YEAR_2027 (UINT64_C(1798761600) * 100)

static char folder[] = "/tmp/fastrec-stamp-XXXXXX";
static struct series *series;

static void enter_folder(void)
{
	cr_assert(mkdtemp(folder) && chdir(folder) == 0 && setenv("TZ", "UTC0", 1) == 0);
	tzset();
	cr_assert_eq(series_open(&series, "data"), 0);
}

static void remove_entry(void *unused, const char *name)
{
	(void)unused;
	unlink(name);
}

static void remove_folder(void)
{
	file_list(AT_FDCWD, remove_entry, NULL);
	series_release(series);
	rmdir(folder);
}

TestSuite(stamp, .init = enter_folder, .fini = remove_folder);

static void create(const char *name)
{
	cr_assert_eq(close(open(name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600)), 0);
}

static const char *stamp_at(uint64_t hundredths)
{
	static char name[SERIES_NAME_BYTES];
	uint64_t stamp;

	create("data");
	cr_assert_eq(series_stamp(series, -1, "data", hundredths * 10 * NS_PER_MS, &stamp), 0);
	cr_assert_eq(access(series_name(series, stamp, name), F_OK), 0);
	return name;
}

Test(stamp, stamps_rise_within_one_hundredth)
{
	cr_assert_str_eq(stamp_at(NEW_YEAR_2027 - 1), "data.2026123123595999");
	cr_assert_str_eq(stamp_at(NEW_YEAR_2027 - 1), "data.2027010100000000");
	cr_assert_str_eq(stamp_at(NEW_YEAR_2027 + 50), "data.2027010100000050");
}

Test(stamp, stamps_rise_when_the_clock_steps_back)
{
	cr_assert_str_eq(stamp_at(NEW_YEAR_2027), "data.2027010100000000");
	cr_assert_str_eq(stamp_at(NEW_YEAR_2027 - 360000), "data.2027010100000001");
}

Test(stamp, stamps_follow_those_in_the_folder)
{
	struct series_listing listing = { 0 };
	struct error err;

	create("data.2027010101000000");
	create("data.9999123123595999");
	create("datb.2028010100000000");
	cr_assert_eq(series_list(series, &listing, &err), 0);
	cr_expect_eq(listing.stamps.size, sizeof(uint64_t));
	cr_expect_str_eq(stamp_at(NEW_YEAR_2027), "data.2027010101000001");
	series_listing_free(&listing);
}

Test(stamp, only_what_could_have_been_written_is_parsed)
{
	cr_expect_eq(stamp_parse("2027010100000042"), NEW_YEAR_2027 + 42);
	cr_expect_eq(stamp_parse("202701010000004"), 0);
	cr_expect_eq(stamp_parse("20270101000000420"), 0);
	cr_expect_eq(stamp_parse("2027010100000042.gz"), 0);
	cr_expect_eq(stamp_parse("2027023000000000"), 0);
	cr_expect_eq(stamp_parse("1970000000000000"), 0);
	cr_expect_eq(stamp_parse("0000000000000001"), 0);
}
