/*
 * flight.h - the flight recorder: holds the forward stream back, to be merged with the backward rings at a dump.
 *
 * The emitter's task table lags behind by the history kept here. A dump can therefore open with the tasks as they were
 * at its oldest sample, and replay every fork, exec and exit since. What falls off the end of the history is applied
 * to the table, and samples older than that are left out of a dump, as nothing could name them.
 * Threads: the merger's.
 */
#ifndef FASTREC_CORE_MERGER_FLIGHT_H
#define FASTREC_CORE_MERGER_FLIGHT_H

#include "core/merger/emitter.h"
#include "core/ring/reader.h"

/* What it points to must outlive the flight recorder. */
struct flight_config {
	struct emitter *emitter;
	struct reader *const *readers; /* each has a backward ring */
	size_t reader_count;
	size_t history_bytes;
	bool keep_all; /* the forward stream has samples, or goes to a pipe: all of it is written, sooner or later */
	const struct record_clock *clock;
	struct doorbell *bell; /* the merger's */
};

struct flight;

/* Returns 0 or -ENOMEM. */
int flight_create(struct flight **out, const struct flight_config *config);
void flight_destroy(struct flight *flight); /* NULL is fine. */

bool flight_keeps_all(const struct flight *flight);

/* Starts a dump's file, which the emitter has just begun, for the time from time_ns on. */
void flight_begin_file(struct flight *flight, uint64_t time_ns);

/* Takes the next record of the forward stream. */
void flight_put(struct flight *flight, const struct perf_event_header *record, uint64_t time_ns, uint32_t tag);

/* Emits all that is older than until_ns and was in no earlier dump. Returns how many samples it had to leave out. */
uint64_t flight_dump(struct flight *flight, uint64_t until_ns);

#endif
