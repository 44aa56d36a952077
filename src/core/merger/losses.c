#include "core/merger/losses.h"

#include "base/util.h"

#include <errno.h>
#include <stdlib.h>

struct account {
	uint64_t total;	       /* of the ring's LOST records */
	uint64_t before_start; /* the part of it from before the recording */
	uint64_t charged;      /* the part that no counter explained, and that has been reported */
	uint64_t times_full;
	bool pending;
};

struct losses {
	struct loss_counters counters;
	struct loss_receiver receiver;
	bool pending;
	size_t count;
	struct account accounts[];
};

int losses_create(struct losses **out, size_t lane_count, struct loss_counters counters, struct loss_receiver receiver)
{
	struct losses *losses = calloc(1, sizeof(*losses) + lane_count * sizeof(losses->accounts[0]));

	if (!losses)
		return -ENOMEM;
	losses->counters = counters;
	losses->receiver = receiver;
	losses->count = lane_count;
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

	account->total += count;
	account->before_start += before_start ? count : 0;
	account->pending = losses->pending = true;
}

void losses_note_full(struct losses *losses, uint32_t lane, uint64_t times)
{
	if (times != losses->accounts[lane].times_full)
		losses_add(losses, lane, 0, false);
	losses->accounts[lane].times_full = times;
}

bool losses_are_pending(const struct losses *losses)
{
	return losses->pending;
}

static void settle(struct losses *losses, uint32_t lane, bool flush)
{
	struct account *account = &losses->accounts[lane];
	struct loss_reading reading = { 0 };

	if (losses->counters.read)
		reading = losses->counters.read(losses->counters.context, lane, flush, &losses->receiver);
	account->total += reading.unreported;
	account->pending = false;

	const uint64_t explained = max_u64(reading.counted, account->before_start) + account->charged;
	if (account->total <= explained)
		return;

	const struct loss loss = { .lane = lane,
				   .kind = reading.tracking_is_counted ? LOSS_OF_SAMPLES : LOSS_OF_EITHER,
				   .id = reading.sampling_id,
				   .count = account->total - explained };
	account->charged += loss.count;
	losses->receiver.take(losses->receiver.context, &loss);
}

void losses_settle(struct losses *losses)
{
	for (uint32_t lane = 0; losses->pending && lane < losses->count; lane++)
		if (losses->accounts[lane].pending)
			settle(losses, lane, false);
	losses->pending = false;
}

static void add_to_sum(void *sum, const struct loss *loss)
{
	*(uint64_t *)sum += loss->count;
}

uint64_t losses_close(struct losses *losses, uint32_t lane)
{
	uint64_t skipped_ticks = 0;

	if (losses->accounts[lane].times_full || losses->accounts[lane].total)
		settle(losses, lane, true);
	else if (losses->counters.read)
		losses->counters.read(losses->counters.context, lane, false,
				      &(struct loss_receiver){ add_to_sum, &skipped_ticks });
	return skipped_ticks;
}
