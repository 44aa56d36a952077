#include "core/housekeeping/losses.h"

#include "base/util.h"

#include <errno.h>
#include <stdlib.h>

struct account {
	_Atomic uint64_t total;	       /* of the ring's LOST records */
	_Atomic uint64_t before_start; /* the part of it from before the recording */
	uint64_t settled_total, settled_times_full;
	uint64_t charged; /* the part that no counter explained, and that has been reported */
};

struct losses {
	struct loss_counters counters;
	struct loss_receiver receiver;
	struct account accounts[];
};

int losses_create(struct losses **out, size_t lane_count, struct loss_counters counters, struct loss_receiver receiver)
{
	struct losses *losses = calloc(1, sizeof(*losses) + lane_count * sizeof(losses->accounts[0]));

	if (!losses)
		return -ENOMEM;
	losses->counters = counters;
	losses->receiver = receiver;
	*out = losses;
	return 0;
}

void losses_destroy(struct losses *losses)
{
	free(losses);
}

void losses_add(struct losses *losses, uint32_t lane, uint64_t count, bool before_start)
{
	struct account *account = &losses->accounts[lane];

	/* Relaxed, then release, paired with load_total(). */
	atomic_fetch_add_explicit(&account->before_start, before_start ? count : 0, memory_order_relaxed);
	atomic_fetch_add_explicit(&account->total, count, memory_order_release);
}

static uint64_t load_total(struct losses *losses, uint32_t lane)
{
	/* Acquire, paired with losses_add(): before_start, and the counters read after this, cover the total. */
	return atomic_load_explicit(&losses->accounts[lane].total, memory_order_acquire);
}

static void settle(struct losses *losses, uint32_t lane, uint64_t total, bool flush)
{
	struct account *account = &losses->accounts[lane];
	struct loss_reading reading = { 0 };

	if (losses->counters.read)
		reading = losses->counters.read(losses->counters.context, lane, flush, &losses->receiver);
	total += reading.unreported;

	/* Relaxed: see load_total(). */
	const uint64_t before_start = atomic_load_explicit(&account->before_start, memory_order_relaxed);
	const uint64_t explained = max_u64(reading.counted, before_start) + account->charged;
	if (total <= explained)
		return;

	const struct loss loss = { .lane = lane,
				   .kind = reading.tracking_is_counted ? LOSS_OF_SAMPLES : LOSS_OF_EITHER,
				   .id = reading.sampling_id,
				   .count = total - explained };
	account->charged += loss.count;
	losses->receiver.take(losses->receiver.context, &loss);
}

void losses_settle(struct losses *losses, uint32_t lane, uint64_t times_full)
{
	struct account *account = &losses->accounts[lane];
	const uint64_t total = load_total(losses, lane);

	if (total != account->settled_total || times_full != account->settled_times_full)
		settle(losses, lane, total, false);
	account->settled_total = total;
	account->settled_times_full = times_full;
}

static void add_to_sum(void *sum, const struct loss *loss)
{
	*(uint64_t *)sum += loss->count;
}

uint64_t losses_close(struct losses *losses, uint32_t lane, uint64_t times_full)
{
	const uint64_t total = load_total(losses, lane);
	uint64_t skipped_ticks = 0;

	if (times_full || total)
		settle(losses, lane, total, true);
	else if (losses->counters.read)
		losses->counters.read(losses->counters.context, lane, false,
				      &(struct loss_receiver){ add_to_sum, &skipped_ticks });
	return skipped_ticks;
}
