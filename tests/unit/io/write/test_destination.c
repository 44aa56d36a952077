#include "io/write/destination.h"

#include <criterion/criterion.h>

#define NEW_YEAR_2027 (UINT64_C(1798761600) * 100)

static const char *stamp_at(uint64_t *last, uint64_t hundredths)
{
	static char stamp[STAMP_LENGTH + 1];

	destination_next_stamp(last, hundredths, stamp);
	return stamp;
}

Test(destination, stamps_rise_within_one_hundredth)
{
	uint64_t last = 0;

	cr_assert_str_eq(stamp_at(&last, NEW_YEAR_2027 - 1), "2026123123595999");
	cr_assert_str_eq(stamp_at(&last, NEW_YEAR_2027 - 1), "2027010100000000");
	cr_assert_str_eq(stamp_at(&last, NEW_YEAR_2027 + 50), "2027010100000050");
}

Test(destination, stamps_rise_when_the_clock_steps_back)
{
	uint64_t last = 0;

	cr_assert_str_eq(stamp_at(&last, NEW_YEAR_2027), "2027010100000000");
	cr_assert_str_eq(stamp_at(&last, NEW_YEAR_2027 - 360000), "2027010100000001");
}
