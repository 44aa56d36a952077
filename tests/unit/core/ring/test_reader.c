#include "core/ring/reader.h"

#include <criterion/criterion.h>

Test(reader, each_quick_displacement_delays_the_return_and_a_long_stay_resets_that)
{
	static const uint64_t seconds[] = { 5, 10, 20, 40, 80, 80 };
	uint64_t delay_ns = 0;

	for (size_t i = 0; i < ARRAY_SIZE(seconds); i++) {
		delay_ns = reader_return_delay_ns(delay_ns, NS_PER_S);
		cr_expect_eq(delay_ns, seconds[i] * NS_PER_S);
	}
	cr_expect_eq(reader_return_delay_ns(delay_ns, 3600 * NS_PER_S), 5 * NS_PER_S);
}
