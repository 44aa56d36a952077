/*
 * flight.h - the flight recorder: holds the forward stream back as a history, to be merged with the backward rings.
 *
 * The task table learns of a record only when that leaves the history. A dump can therefore open with the tasks as they
 * were at its oldest sample, and replay every fork, exec and exit since. A sample that is older than the history is
 * left out of a dump, as nothing could name it.
 * Threads: the merger's.
 */
#ifndef FASTREC_CORE_MERGE_FLIGHT_H
#define FASTREC_CORE_MERGE_FLIGHT_H

#include "core/ring/reader.h"

/* What it points to must outlive the flight recorder. */
struct flight_config {
	struct reader *const *readers; /* each has a backward ring */
	size_t reader_count;
	size_t history_bytes;
	const struct record_clock *clock;
	struct doorbell *bell; /* the merger's */
};

struct dump_start {
	uint64_t oldest_ns; /* of the rings' records; until_ns if there is none */
	uint64_t expired_samples;
};

struct flight;

/* Returns 0 or -ENOMEM. */
int flight_create(struct flight **out, const struct flight_config *config);
void flight_destroy(struct flight *flight); /* NULL is fine. */

/* Copies a record into the history. Returns false if that is full. */
bool flight_remember(struct flight *flight, const struct perf_event_header *record, uint64_t time_ns, uint32_t tag);

/* Takes the history's oldest record out, if that is older than before_ns. It is valid until the next call. */
const struct lane_entry *flight_take_oldest(struct flight *flight, uint64_t before_ns);

/*
 * Before a dump that starts at *start_ns: takes the oldest record out, if that is older and no sample. A sample is the
 * dump's first, so it moves the start.
 */
const struct lane_entry *flight_take_unneeded(struct flight *flight, uint64_t *start_ns);

/* Has each reader copy what its backward ring holds from from_ns up to until_ns, and waits for that. */
struct dump_start flight_begin_dump(struct flight *flight, uint64_t from_ns, uint64_t until_ns);

/* Then gives the history and those copies in order. Returns how many, valid until the next call; 0 at the end. */
size_t flight_pull(struct flight *flight, const struct lane_entry ***out);

#endif
