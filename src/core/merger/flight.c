#include "core/merger/flight.h"

#include "core/merger/horizon.h"
#include "sort/merge.h"

#include <errno.h>
#include <stdlib.h>

struct flight {
	struct flight_config config;
	struct lane *history; /* used as a plain queue: this thread is both of its ends */
	struct merge *merge;  /* of the history and the snapshots */
	uint64_t from_ns;     /* where the next dump starts */
	uint64_t floor_ns;    /* the time of the newest record that has left the history */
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

bool flight_keeps_all(const struct flight *flight)
{
	return flight->config.keep_all;
}

void flight_begin_file(struct flight *flight, uint64_t time_ns)
{
	flight->from_ns = time_ns;
	if (flight->config.keep_all)
		emitter_write_opening(flight->config.emitter, time_ns);
	else
		emitter_flush(flight->config.emitter);
}

static void retire(struct flight *flight, const struct lane_entry *entry)
{
	if (flight->config.keep_all)
		emitter_put(flight->config.emitter, lane_entry_data(entry), entry->time_ns, entry->tag);
	else
		emitter_learn(flight->config.emitter, lane_entry_data(entry), entry->time_ns, entry->tag);
	flight->floor_ns = max_u64(flight->floor_ns, entry->time_ns);
	lane_pop(flight->history, entry);
}

void flight_put(struct flight *flight, const struct perf_event_header *record, uint64_t time_ns, uint32_t tag)
{
	void *to;

	while (!(to = lane_append(flight->history, time_ns, record->size, tag, true))) {
		lane_publish(flight->history, 0);

		const struct lane_entry *oldest = lane_peek(flight->history);
		if (oldest)
			retire(flight, oldest);
		lane_release(flight->history);
	}
	memcpy(to, record, record->size);
}

static void await_snapshot(const struct flight *flight, struct reader *reader, uint64_t until_ns)
{
	uint64_t deadline_ns = record_clock_now(flight->config.clock) + HORIZON_PATIENCE_NS;

	for (;;) {
		const uint32_t ticket = doorbell_ticket(flight->config.bell);
		const uint64_t now_ns = record_clock_now(flight->config.clock);

		if (lane_watermark(reader_snapshot_lane(reader)) >= until_ns)
			return;
		if (now_ns >= deadline_ns) {
			reader_displace(reader);
			deadline_ns = now_ns + HORIZON_PATIENCE_NS;
		}
		doorbell_wait(flight->config.bell, ticket, deadline_ns - now_ns);
	}
}

/* Drops the start of a snapshot that is older than the history. Returns how many samples that was. */
static uint64_t drop_expired(const struct flight *flight, struct lane *snapshot)
{
	uint64_t samples = 0;

	for (const struct lane_entry *entry; (entry = lane_peek(snapshot)) && entry->time_ns < flight->floor_ns;) {
		samples += ((const struct perf_event_header *)lane_entry_data(entry))->type == PERF_RECORD_SAMPLE;
		lane_pop(snapshot, entry);
	}
	return samples;
}

/* Opens the file with the tasks as they were at its oldest sample. */
static void skip_history_before(struct flight *flight, uint64_t oldest_ns)
{
	for (const struct lane_entry *entry; (entry = lane_peek(flight->history)) && entry->time_ns < oldest_ns;)
		retire(flight, entry);
	emitter_write_opening(flight->config.emitter, oldest_ns);
}

uint64_t flight_dump(struct flight *flight, uint64_t until_ns)
{
	const struct flight_config *config = &flight->config;
	const struct lane_entry *batch[MERGE_BATCH_ENTRIES];
	uint64_t expired = 0, oldest_ns = until_ns;

	for (size_t i = 0; i < config->reader_count; i++)
		reader_request_snapshot(config->readers[i], flight->from_ns, until_ns);
	for (size_t i = 0; i < config->reader_count; i++) {
		struct lane *snapshot = reader_snapshot_lane(config->readers[i]);

		await_snapshot(flight, config->readers[i], until_ns);
		expired += drop_expired(flight, snapshot);

		const struct lane_entry *first = lane_peek(snapshot);
		if (first)
			oldest_ns = min_u64(oldest_ns, first->time_ns);
	}

	lane_publish(flight->history, 0);
	if (!config->keep_all)
		skip_history_before(flight, oldest_ns);
	merge_begin(flight->merge, TIME_NEVER);
	for (size_t count; (count = merge_pull(flight->merge, batch, MERGE_BATCH_ENTRIES));)
		for (size_t i = 0; i < count; i++)
			emitter_put(config->emitter, lane_entry_data(batch[i]), batch[i]->time_ns, batch[i]->tag);
	return expired;
}
