/*
 * emitter.h - turns the ordered stream into files: keeps the task table, opens each file with it, fills the writer's
 * chunks, counts, and cuts where a size limit says so.
 *
 * Threads: the merger's, apart from emitter_read_figures().
 */
#ifndef FASTREC_CORE_MERGER_EMITTER_H
#define FASTREC_CORE_MERGER_EMITTER_H

#include "core/merger/twins.h"
#include "core/ring/tag.h"
#include "core/task/build_ids.h"
#include "core/task/table.h"
#include "io/write/writer.h"
#include "sort/lane.h"

/* What it points to must outlive the emitter. Sizes of 0 set no limit. */
struct emitter_config {
	struct writer *writer;
	size_t chunk_bytes;
	bool stream; /* there is one output, so a cut only flushes it */
	uint64_t file_bytes, raw_bytes, max_bytes;

	size_t lane_count;
	uint64_t sample_type;
	bool mark_init;		     /* end the opening records with FINISHED_INIT */
	struct build_ids *build_ids; /* or NULL */
	const struct record_clock *clock;
	const uint32_t *suspects; /* threads that may hold an event twice */
	size_t suspect_count;
	const struct notifier *notifier;
};

enum emitter_state {
	EMITTER_WAITING, /* no file has been begun */
	EMITTER_WRITING,
	EMITTER_FINISHED,
	EMITTER_AT_LIMIT, /* finished at max_bytes */
	EMITTER_FAILED,	  /* finished for want of memory */
};

struct emitter_figures {
	uint64_t time_ns;	  /* when they were taken */
	uint64_t dropped_samples; /* that came when it had finished */
};

/* Callers may read `state`, `newest_ns`, `chunks` and `table`, and set `effort`. The rest is the emitter's own. */
struct emitter {
	uint8_t *at, *end; /* the free part of the chunk; NULL if none is held */
	uint64_t newest_ns;
	struct file_note note;
	struct record_counts *lanes; /* the whole run's, for each lane */
	struct twins twins;

	struct emitter_config config;
	enum emitter_state state;
	enum chunk_effort effort;
	struct task_table *table;
	struct chunk *chunk;
	uint64_t chunks;		/* submitted */
	bool dirty;			/* something was submitted since the last checkpoint */
	bool opening;			/* the opening records are being written */
	uint64_t opening_bytes;		/* how many there were */
	uint64_t file_limit, raw_limit; /* this file's */
	uint64_t excess_bytes;		/* the room given out since it passed one */
	bool warned_of_size, warned_of_forgetting;
	uint64_t dropped_samples; /* that came when it had finished */

	pthread_mutex_t lock; /* guards the copies below */
	struct record_counts *shown_lanes;
	struct emitter_figures shown;
};

/* Returns 0 or -ENOMEM. */
int emitter_create(struct emitter **out, const struct emitter_config *config);
void emitter_destroy(struct emitter *emitter); /* NULL is fine. */

/* Takes note of a record without writing it. */
void emitter_learn(struct emitter *emitter, const struct perf_event_header *record, uint64_t time_ns, uint32_t tag);

/* Begins the first file, empty. */
void emitter_begin(struct emitter *emitter);

/* Writes the task table as of time_ns into an empty file. */
void emitter_write_opening(struct emitter *emitter, uint64_t time_ns);

/* Takes any record. */
void emitter_put(struct emitter *emitter, const struct perf_event_header *record, uint64_t time_ns, uint32_t tag);

/*
 * The fast way for what is usual: takes entries for as long as they are samples to record, in order, older than
 * before_ns and of a size that fits the chunk. Returns how many; the next one is for emitter_put().
 */
size_t emitter_put_samples(struct emitter *emitter, const struct lane_entry *const *entries, size_t count,
			   uint64_t before_ns);

void emitter_count_lost_tracking(struct emitter *emitter, uint32_t lane, uint64_t count);
void emitter_count_expired(struct emitter *emitter, uint64_t count);

/* Makes all that was put so far readable, even if the recorder is killed. */
void emitter_flush(struct emitter *emitter);

/* Ends the file and begins the next, empty; emitter_write_opening() or emitter_flush() then creates it. */
void emitter_cut(struct emitter *emitter);

/* Ends the last file, if one was begun. */
void emitter_finish(struct emitter *emitter);

/* Copies each lane's counts as of the last flush or cut. */
struct emitter_figures emitter_read_figures(struct emitter *emitter, struct record_counts *lanes);

#endif
