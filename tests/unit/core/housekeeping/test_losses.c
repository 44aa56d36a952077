#include "core/housekeeping/losses.h"

#include <criterion/criterion.h>

static struct losses *losses;
static struct loss_reading next_reading;
static uint64_t next_gain;
static uint64_t reported[LOSS_OF_EITHER + 1];

static struct loss_reading read_counters(void *context, uint32_t lane, bool flush, const struct loss_receiver *receiver)
{
	struct loss_reading reading = next_reading;

	(void)context;
	if (next_gain)
		receiver->take(receiver->context, &(struct loss){ .lane = lane, .count = next_gain });
	reading.unreported = flush ? reading.unreported : 0;
	return reading;
}

static void take(void *context, const struct loss *loss)
{
	(void)context;
	reported[loss->kind] += loss->count;
}

static void create(void)
{
	cr_assert_eq(losses_create(&losses, 1, (struct loss_counters){ .read = read_counters },
				   (struct loss_receiver){ .take = take }),
		     0);
}

static void destroy(void)
{
	losses_destroy(losses);
}

TestSuite(losses, .init = create, .fini = destroy);

Test(losses, what_the_counters_explain_is_not_charged_again)
{
	next_reading = (struct loss_reading){ .counted = 120, .tracking_is_counted = true };
	losses_add(losses, 0, 100, false);
	losses_settle(losses, 0, 0);
	cr_assert_eq(reported[LOSS_OF_SAMPLES], 0);
	losses_add(losses, 0, 50, false);
	losses_settle(losses, 0, 0);
	losses_close(losses, 0, 0);
	cr_assert_eq(reported[LOSS_OF_SAMPLES], 30);
}

Test(losses, a_full_ring_is_looked_into_without_a_lost_record)
{
	next_gain = 5;
	losses_settle(losses, 0, 0);
	cr_assert_eq(reported[LOSS_OF_SAMPLES], 0);
	losses_settle(losses, 0, 1);
	losses_settle(losses, 0, 1);
	cr_assert_eq(reported[LOSS_OF_SAMPLES], 5);
}

Test(losses, without_counters_the_rings_totals_count_from_the_start_to_the_very_end)
{
	next_reading.unreported = 4;
	losses_add(losses, 0, 1000, true);
	losses_add(losses, 0, 30, false);
	losses_settle(losses, 0, 0);
	cr_assert_eq(reported[LOSS_OF_EITHER], 30);
	losses_close(losses, 0, 0);
	cr_assert_eq(reported[LOSS_OF_EITHER], 34);
}

Test(losses, what_is_counted_on_a_ring_that_was_never_full_is_skipped_ticks)
{
	next_gain = 7;
	cr_assert_eq(losses_close(losses, 0, 0), 7);
	cr_assert_eq(reported[LOSS_OF_SAMPLES], 0);
}
