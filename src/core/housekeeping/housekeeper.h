/*
 * housekeeper.h - the thread that does the merger's system calls: loss counters, kernel modules and /proc.
 *
 * What /proc says has a time, and reaches the merger through a lane. Losses and modules reach it as notices, which it
 * puts into the stream wherever that has got to.
 * Threads: the calls say whose they are.
 */
#ifndef FASTREC_CORE_HOUSEKEEPING_HOUSEKEEPER_H
#define FASTREC_CORE_HOUSEKEEPING_HOUSEKEEPER_H

#include "core/housekeeping/synthesize.h"
#include "core/ring/reader.h"
#include "io/write/writer.h"

/* What it points to must outlive the housekeeper. */
struct housekeeper_config {
	struct reader *const *readers;
	size_t reader_count;
	struct housekeeping_signal *signal;
	struct loss_counters loss_counters;
	bool rings_only_track;	       /* the forward ones: all samples go to backward rings */
	const struct scan_scope *scan; /* NULL to leave /proc and /sys alone */
	uint64_t sample_type;
	const struct record_clock *clock;
	struct doorbell *merger_bell;
	struct writer *writer;
	struct thread_priority priority;
	const struct output_listener *listener;
	const struct notifier *notifier;
};

struct housekeeper_figures {
	bool loss_is_mixed;
	bool lacked_cpu; /* these two are set at the end */
	uint64_t skipped_ticks;
};

struct housekeeper;

/* Creator. It begins with the first scan. */
int housekeeper_start(struct housekeeper **out, const struct housekeeper_config *config, struct error *err);
void housekeeper_destroy(struct housekeeper *housekeeper); /* NULL is fine. */

/* Creator: waits until the first scan is in the lane, which needs the merger. Returns 0 or -ENOMEM. */
int housekeeper_await_scan(struct housekeeper *housekeeper);

/* Any thread: tracking had a gap, so /proc is to be read again. */
void housekeeper_want_repair(struct housekeeper *housekeeper);

/* Any thread. */
struct housekeeper_figures housekeeper_figures(struct housekeeper *housekeeper);

/* The rest is the merger's. */

struct lane *housekeeper_lane(const struct housekeeper *housekeeper);

/* Releases that lane: its entries are copied, and not left there for a worker. */
void housekeeper_offer_room(struct housekeeper *housekeeper);

/* Lists the table's processes, if a repair waits for that. */
void housekeeper_lend_table(struct housekeeper *housekeeper, const struct task_table *table);

/* Takes a LOST record's count. */
void housekeeper_note_lost(struct housekeeper *housekeeper, uint32_t lane, uint64_t count, bool before_start);

/* The recording has begun; and the readers have ended, so the counters are read for the last time. */
void housekeeper_begin(struct housekeeper *housekeeper);
void housekeeper_close(struct housekeeper *housekeeper);

/*
 * The next notice with its tag, valid until the next call, which must follow; NULL at the end. Lost tracking is a
 * LOST_SAMPLES record with TAG_UNRECORDED. With `wait`, the end comes only once the signals so far are answered.
 */
struct perf_event_header *housekeeper_next_notice(struct housekeeper *housekeeper, bool wait, uint32_t *tag);

#endif
