/*
 * How a profile counts over time.
 */
#include "base/time/clock.h"
#include "profile/profile.h"

#include <criterion/criterion.h>

#define START_NS (1000 * NS_PER_S)

static struct profile profile = { .details = DETAIL_TIME };

static void free_profile(void)
{
	profile_clear(&profile);
}

static void count(uint64_t time_ns, uint64_t period)
{
	const uint32_t frame = profile_add_frame(&profile, &(struct profile_frame){ 0 });

	profile_add_event(&profile, 0);
	profile_count(&profile, profile_add_stack(&profile, &frame, 1),
		      profile_add_thread(&profile, &(struct profile_thread){ 0 }), time_ns, period);
}

static struct weight sum_of_cells(void)
{
	struct weight sum = { 0 };

	for (uint32_t i = 0; i < profile.cells.count; i++)
		weight_add(&sum, profile_cell(&profile, i));
	return sum;
}

Test(slices, longer_slices_lose_no_sample_and_no_loss, .fini = free_profile)
{
	count(START_NS, 3);
	profile_mark_loss(&profile, START_NS);
	for (uint64_t i = 1; i < 50000; i++)
		count(START_NS + i * NS_PER_MS, 3);
	cr_expect(sum_of_cells().samples == 50000 && sum_of_cells().period == 150000);
	cr_expect(profile.cells.count <= PROFILE_MAX_SLICES && profile.cells.count > PROFILE_MAX_SLICES / 2);
	cr_expect(profile.losses.count == 1 && profile_loss(&profile, 0)->slice == START_NS / profile.slice_ns);
}

Test(slices, a_wait_is_spread_over_the_time_before_its_sample, .fini = free_profile)
{
	profile.slice_ns = NS_PER_S;
	profile_add_event(&profile, 0)->is_wait = true;
	count(START_NS + 2250 * NS_PER_MS, 1750 * NS_PER_MS);
	cr_assert_eq(profile.cells.count, 3);

	const uint64_t periods_ms[] = { 500, 1000, 250 };
	for (uint32_t i = 0; i < 3; i++) {
		const struct profile_cell *cell = profile_cell(&profile, i);

		cr_expect(cell->slice == 1000 + i && cell->period == periods_ms[i] * NS_PER_MS &&
			  cell->samples == (i == 2));
	}
	cr_expect(profile.first_ns == START_NS + 500 * NS_PER_MS && profile.events[0].first_ns == profile.first_ns);
}

Test(slices, times_may_be_unknown_out_of_order_or_absurd, .fini = free_profile)
{
	profile_add_event(&profile, 0)->is_wait = true;
	count(0, 5);
	count(START_NS, 2 * START_NS);
	count(UINT64_MAX, UINT64_MAX / 2);
	count(7, 1);
	cr_expect(sum_of_cells().samples == 4 && sum_of_cells().period == profile.events[0].period);
	cr_expect(profile.first_ns == 6 && profile.last_ns == UINT64_MAX &&
		  profile.cells.count <= PROFILE_MAX_SLICES + 1);
}
