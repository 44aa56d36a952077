/*
 * Producers race one consumer through small lanes. Every record must come out once, intact and in order.
 * Give a seed as the argument to replay its sizes and times.
 */
#include "sort/merge.h"

#include <inttypes.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>

#define LANES 5
#define RECORDS 60000

struct producer {
	pthread_t thread;
	struct lane *lane;
	uint32_t index;
	uint64_t random;
};

static uint64_t next_random(uint64_t *state)
{
	*state = *state * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
	return *state >> 33;
}

static void *produce(void *argument)
{
	struct producer *producer = argument;
	uint64_t time_ns = 1;

	for (uint64_t number = 0; number < RECORDS; number++) {
		const uint64_t dice = next_random(&producer->random);
		const uint32_t size = dice % 997 ? 8 + (uint32_t)(dice % 24) * 8 : LANE_RECORD_MAX_BYTES;
		uint64_t *words;

		time_ns += dice % 3; /* ties within a lane and across lanes are common */
		while (!(words = lane_append(producer->lane, time_ns, size, producer->index, false))) {
			lane_publish(producer->lane, time_ns);
			sched_yield();
		}
		words[0] = words[size / 8 - 1] = number;
		if (dice % 13 == 0)
			lane_publish(producer->lane, time_ns);
	}
	lane_publish(producer->lane, UINT64_MAX);
	return NULL;
}

struct tally {
	uint64_t next_number[LANES];
	uint64_t time_ns;
	uint32_t lane;
};

static bool is_next(struct tally *tally, const struct lane_entry *entry)
{
	const uint64_t *words = lane_entry_data(entry);
	const uint64_t number = tally->next_number[entry->tag]++;
	const bool ordered =
		entry->time_ns > tally->time_ns || (entry->time_ns == tally->time_ns && entry->tag >= tally->lane);

	tally->time_ns = entry->time_ns;
	tally->lane = entry->tag;
	return ordered && words[0] == number && words[entry->words - 1] == number;
}

static bool consume(struct merge *merge, struct lane *const *lanes)
{
	const struct lane_entry **batch;
	struct tally tally = { 0 };
	bool sound = true;

	for (uint64_t horizon_ns = 0; horizon_ns != UINT64_MAX; sched_yield()) {
		horizon_ns = UINT64_MAX;
		for (size_t i = 0; i < LANES; i++)
			horizon_ns = min_u64(horizon_ns, lane_watermark(lanes[i]));
		merge_begin(merge, horizon_ns);
		for (size_t count; (count = merge_pull(merge, &batch, 64)); merge_release(merge))
			for (size_t i = 0; i < count; i++)
				sound &= is_next(&tally, batch[i]);
		merge_release(merge);
	}
	for (size_t i = 0; i < LANES; i++)
		sound &= tally.next_number[i] == RECORDS;
	return sound;
}

int main(int argc, char **argv)
{
	const uint64_t seed = argc > 1 ? strtoull(argv[1], NULL, 10) : 1;
	struct producer producers[LANES];
	struct lane *lanes[LANES];
	struct merge *merge;

	/* Too few for every lane to grow as far as it may. */
	for (size_t i = 0; i < LANES; i++)
		if (lane_create(&lanes[i], 2 * LANE_MIN_BYTES) < 0)
			abort();
	if (merge_create(&merge, lanes, LANES) < 0)
		abort();
	for (uint32_t i = 0; i < LANES; i++) {
		producers[i] = (struct producer){ .lane = lanes[i], .index = i, .random = seed * LANES + i };
		if (pthread_create(&producers[i].thread, NULL, produce, &producers[i]))
			abort();
	}

	const bool sound = consume(merge, lanes);
	for (size_t i = 0; i < LANES; i++) {
		pthread_join(producers[i].thread, NULL);
		lane_destroy(lanes[i]);
	}
	merge_destroy(merge);
	printf("seed %" PRIu64 ": %s\n", seed, sound ? "every record came once and in order" : "WRONG");
	return sound ? 0 : 1;
}
