#include "base/arch.h"
#include "base/time/record_clock.h"

#include <criterion/criterion.h>

Test(record_clock, a_page_without_the_capability_offers_nothing)
{
	const struct perf_event_mmap_page page = { .time_mult = 1 };
	struct cycle_conversion conversion;

	cr_assert_not(cycle_conversion_read(&page, &conversion));
}

Test(record_clock, cycles_convert_without_overflow)
{
	/* A 4 GHz counter, after a year. */
	const struct perf_event_mmap_page page = {
		.cap_user_time_zero = 1, .time_mult = 1U << 29, .time_shift = 31, .time_zero = 1000
	};
	const uint64_t year_ns = NS_PER_S * 86400 * 365;
	struct cycle_conversion conversion;

	cr_assert(cycle_conversion_read(&page, &conversion));
	cr_assert_eq(cycle_conversion_apply(&conversion, 4 * year_ns + 7), 1000 + year_ns + 1);
}

Test(record_clock, a_short_counter_that_has_wrapped_counts_on)
{
	const struct perf_event_mmap_page page = { .cap_user_time_zero = 1,
						   .cap_user_time_short = 1,
						   .time_mult = 2,
						   .time_cycles = 0xfff0,
						   .time_mask = 0xffff };
	struct cycle_conversion conversion;

	cr_assert(cycle_conversion_read(&page, &conversion));
	cr_assert_eq(cycle_conversion_apply(&conversion, 0x10), UINT64_C(2) * 0x10010);
}

Test(record_clock, with_a_page_it_reads_the_cycle_counter)
{
	const struct perf_event_mmap_page page = { .cap_user_time_zero = 1, .time_mult = 1, .time_zero = 5 };
	uint64_t before, after;

	if (!arch_read_cycles(&before))
		cr_skip_test("this hardware has no cycle counter to read");

	const uint64_t now_ns = record_clock_now(&(struct record_clock){ .page = &page });
	arch_read_cycles(&after);
	cr_assert(before + 5 <= now_ns && now_ns <= after + 5);
}

Test(record_clock, a_page_that_withdraws_its_offer_does_not_change_the_clock)
{
	struct perf_event_mmap_page page = { .cap_user_time_zero = 1, .time_mult = 1, .time_zero = 5 };
	struct record_clock clock;
	uint64_t before, after;

	if (!arch_read_cycles(&before))
		cr_skip_test("this hardware has no cycle counter to read");
	cr_assert(record_clock_of_page(&page, &clock));
	page = (struct perf_event_mmap_page){ .time_mult = 3 };

	const uint64_t now_ns = record_clock_now(&clock);
	arch_read_cycles(&after);
	cr_assert(before + 5 <= now_ns && now_ns <= after + 5);
	cr_assert_not(record_clock_of_page(&page, &clock));
}
