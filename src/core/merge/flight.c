#include "core/merge/flight.h"

#include "core/merge/horizon.h"
#include "core/ring/tag.h"
#include "sort/merge.h"

#include <errno.h>
#include <stdlib.h>

struct flight {
	struct flight_config config;
	struct lane *history; /* used as a plain queue: this thread is both of its ends */
	struct merge *merge;  /* of the history and the snapshots */
	bool is_pulling;
	uint64_t floor_ns; /* the time of the newest record that has left the history */
};

int flight_create(struct flight **out, const struct flight_config *config)
{
	struct flight *flight = calloc(1, sizeof(*flight));
	struct lane **lanes = calloc(config->reader_count + 1, sizeof(struct lane *));
	int rc = flight && lanes ? lane_create(&flight->history, config->history_bytes) : -ENOMEM;

	if (rc == 0) {
		flight->config = *config;
		lanes[0] = flight->history;
		for (size_t i = 0; i < config->reader_count; i++)
			lanes[i + 1] = reader_snapshot_lane(config->readers[i]);
		rc = merge_create(&flight->merge, lanes, config->reader_count + 1);
	}
	free(lanes);
	if (rc < 0) {
		flight_destroy(flight);
		return rc;
	}
	*out = flight;
	return 0;
}

void flight_destroy(struct flight *flight)
{
	if (!flight)
		return;
	merge_destroy(flight->merge);
	lane_destroy(flight->history);
	free(flight);
}

bool flight_remember(struct flight *flight, const struct perf_event_header *record, uint64_t time_ns, uint32_t tag)
{
	lane_release(flight->history);

	void *to = lane_append(flight->history, time_ns, record->size, tag, true);
	if (!to)
		return false;
	memcpy(to, record, record->size);
	lane_publish(flight->history, 0);
	return true;
}

const struct lane_entry *flight_take_oldest(struct flight *flight, uint64_t before_ns)
{
	const struct lane_entry *entry = lane_peek(flight->history);

	if (!entry || entry->time_ns >= before_ns)
		return NULL;
	flight->floor_ns = max_u64(flight->floor_ns, entry->time_ns);
	lane_pop(flight->history, entry);
	return entry;
}

const struct lane_entry *flight_take_unneeded(struct flight *flight, uint64_t *start_ns)
{
	const struct lane_entry *entry = lane_peek(flight->history);

	if (entry && !(entry->tag & TAG_SIDE_BAND))
		*start_ns = min_u64(*start_ns, entry->time_ns);
	return flight_take_oldest(flight, *start_ns);
}

static void await_snapshot(const struct flight *flight, struct reader *reader, uint64_t until_ns)
{
	uint64_t deadline_ns = record_clock_now(flight->config.clock) + HORIZON_ANSWER_NS;

	for (;;) {
		const uint32_t ticket = doorbell_ticket(flight->config.bell);
		const uint64_t now_ns = record_clock_now(flight->config.clock);

		if (lane_watermark(reader_snapshot_lane(reader)) >= until_ns)
			return;
		if (now_ns >= deadline_ns) {
			reader_displace(reader);
			deadline_ns = now_ns + HORIZON_ANSWER_NS;
		}
		doorbell_wait(flight->config.bell, ticket, deadline_ns - now_ns);
	}
}

/* Drops the start of a snapshot that is older than the history. Returns how many samples that was. */
static uint64_t drop_expired(const struct flight *flight, struct lane *snapshot)
{
	uint64_t samples = 0;

	for (const struct lane_entry *entry; (entry = lane_peek(snapshot)) && entry->time_ns < flight->floor_ns;) {
		samples += !(entry->tag & TAG_SIDE_BAND);
		lane_pop(snapshot, entry);
	}
	return samples;
}

struct dump_start flight_begin_dump(struct flight *flight, uint64_t from_ns, uint64_t until_ns)
{
	const struct flight_config *config = &flight->config;
	struct dump_start start = { .oldest_ns = until_ns };

	for (size_t i = 0; i < config->reader_count; i++)
		reader_request_snapshot(config->readers[i], from_ns, until_ns);
	for (size_t i = 0; i < config->reader_count; i++) {
		struct lane *snapshot = reader_snapshot_lane(config->readers[i]);

		await_snapshot(flight, config->readers[i], until_ns);
		start.expired_samples += drop_expired(flight, snapshot);

		const struct lane_entry *first = lane_peek(snapshot);
		if (first)
			start.oldest_ns = min_u64(start.oldest_ns, first->time_ns);
	}
	return start;
}

size_t flight_pull(struct flight *flight, const struct lane_entry ***out)
{
	if (!flight->is_pulling)
		merge_begin(flight->merge, TIME_NEVER);
	merge_release(flight->merge);

	const size_t count = merge_pull(flight->merge, out, MERGE_MAX_ENTRIES);
	flight->is_pulling = count;
	return count;
}
