/*
 * merger.h - the thread that takes the lanes' records in time order, makes the cuts and feeds the emitter.
 *
 * Threads: what the config points to belongs to the merger's thread from merger_start() to merger_join(), except
 *          where its own header says otherwise.
 */
#ifndef FASTREC_CORE_MERGER_MERGER_H
#define FASTREC_CORE_MERGER_MERGER_H

#include "core/merger/flight.h"
#include "core/merger/losses.h"
#include "core/merger/scanner.h"
#include "core/merger/schedule.h"
#include "core/task/module_watch.h"

struct merger_config {
	struct reader *const *readers;
	const struct reader_source *sources; /* of each reader */
	size_t reader_count;
	struct scanner *scanner; /* these three may be NULL */
	struct module_watch *modules;
	struct flight *flight;
	struct emitter *emitter;
	struct schedule *schedule;
	struct doorbell *bell; /* ring it after giving the schedule an order */
	const struct record_clock *clock;
	uint64_t sample_type;
	struct loss_counters loss_counters;
	uint64_t flush_period_ns;
	bool never_hurry; /* compress as asked, however full the lanes are */
	struct thread_priority priority;
	const struct notifier *notifier;

	/* Called on the merger's thread: if the emitter ends early, and when the last chunk has been submitted. */
	void (*on_early_end)(void *context, enum emitter_state state);
	void (*on_done)(void *context);
	void *context;
};

struct merger_figures {
	uint64_t expired_samples, skipped_ticks;
	bool loss_is_mixed;
};

struct merger;

int merger_start(struct merger **out, const struct merger_config *config, struct error *err);

/* Waits for the thread, which ends once a stop is ordered. Returns the CPU time that it used. */
uint64_t merger_join(struct merger *merger);

void merger_destroy(struct merger *merger); /* NULL is fine. Joins first. */

/* Any thread may ask. */
struct merger_figures merger_figures(struct merger *merger);

/* On the merger's own thread: whether to wait much longer for compression would lose records. */
bool merger_is_pressed(const struct merger *merger);

#endif
