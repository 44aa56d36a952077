/*
 * pipeline.h - rings in, files out: builds the readers, housekeeper, merger, workers and writer.
 *
 * It knows nothing of perf_event_open(), so the recorder, ringstress and the simulation all run this same code.
 * Use: create; add ids; run; mark the start; begin; rotate at will; stop; wait; destroy.
 * Threads: one caller. The listener is called on the pipeline's threads.
 */
#ifndef FASTREC_CORE_PIPELINE_H
#define FASTREC_CORE_PIPELINE_H

#include "core/common/settings.h"
#include "core/common/stats.h"
#include "core/housekeeping/scan_job.h"
#include "core/merge/waits/schedule.h"
#include "core/merge/waits/waits.h"
#include "core/ring/reader.h"
#include "io/write/writer.h"
#include "symbol/live/binaries.h"

/* Nice levels gained, where that is allowed. A reader has only its ring's time to spare; the rest have the lanes'. */
#define READER_BOOST 15
#define STAGE_BOOST 10

/* The config is copied. What it points to must outlive the pipeline. */
struct pipeline_config {
	const struct reader_source *sources;
	size_t source_count;
	const struct event *events; /* in the order of an event_list */
	size_t event_count;
	const struct header_info *header_info;
	struct output_path *output_path;
	const struct record_clock *clock;

	struct buffer_settings buffers;
	struct output_settings output;
	struct rotation_settings rotation;
	bool unwinds;	  /* stack dumps become call chains; it needs a scan */
	bool unbuffered;  /* each record is to be readable within milliseconds */
	bool samples_lag; /* the hardware may hold samples back until a task switch */

	const struct scan_scope *scan;	/* NULL to leave /proc and /sys alone */
	const struct wait_scope *waits; /* for events of --off-cpu; else NULL */
	struct loss_counters loss_counters;
	const uint32_t *suspects; /* threads that may hold an event twice */
	size_t suspect_count;

	/* For rings whose writers wait for room, as a benchmark's do: never shed, nor compress less than asked. */
	bool never_give_way;

	const struct buf *last_records; /* for the end of the last file; filled in before pipeline_stop(). Or NULL */
	struct output_listener listener;
	struct symbol_listener symbols; /* it needs build ids and a scan */
	const struct notifier *notifier;
};

/* The CPU time of each stage's threads. */
struct pipeline_costs {
	uint64_t read_ns, merge_ns, compress_ns, write_ns;
};

struct pipeline;

int pipeline_create(struct pipeline **out, const struct pipeline_config *config, struct error *err);

/*
 * Tells the pipeline an event's id in one source's rings. Ids that are added once it runs count from
 * pipeline_commit_ids() on. Either way, that comes before the event is enabled.
 */
int pipeline_add_id(struct pipeline *pipeline, size_t source, uint64_t id, size_t event, uint64_t file_id,
		    struct error *err);
int pipeline_commit_ids(struct pipeline *pipeline, size_t source, struct error *err);

/* Starts draining the rings, and scans. Until the start, records only teach the task table. */
int pipeline_run(struct pipeline *pipeline, struct error *err);

/* The recording starts now. Sampling is enabled between this call and the next, so that a file means "ready". */
void pipeline_mark_start(struct pipeline *pipeline);
void pipeline_begin(struct pipeline *pipeline);

void pipeline_rotate(struct pipeline *pipeline);

/* For news of mappings ahead of the stream; NULL if binaries are not looked at. They stay the pipeline's. */
struct binaries *pipeline_binaries(const struct pipeline *pipeline);

/* Has what is in the rings written soon. Any thread may call it, with the pipeline, while that runs. */
void pipeline_flush(void *context);

/* Tracking had a gap: read /proc again. */
void pipeline_rescan(struct pipeline *pipeline);

/* Says just before the events of --off-cpu are disabled, or just after they are enabled, that they are. */
int pipeline_count_waits(struct pipeline *pipeline, bool counts, struct error *err);

/* Says that all events are about to be disabled for good, so that the waits end while their switches are still seen. */
void pipeline_end_waits(struct pipeline *pipeline);

/* A CPU has run tasks unseen until now. It includes a rescan. */
void pipeline_note_gap(struct pipeline *pipeline);

/* The kernel has announced a device, which may be a module. */
void pipeline_check_modules(struct pipeline *pipeline);

/* The events have been disabled: drain the rings and finish the file. */
void pipeline_stop(struct pipeline *pipeline);

/* Gives up on a write that is stuck. */
void pipeline_abandon(struct pipeline *pipeline);

/* Stops if need be, and waits until all is written. */
struct pipeline_costs pipeline_wait(struct pipeline *pipeline);

/* Exact once on_finished has been called. stats->cpus is valid until the next call. */
void pipeline_stats(struct pipeline *pipeline, struct run_stats *stats);

/* Waits first. NULL is fine. Returns false if an abandoned write is stuck: what the config points to must then stay. */
bool pipeline_destroy(struct pipeline *pipeline);

#endif
