/*
 * reader.h - the thread that empties one CPU's rings, from that CPU where it can.
 *
 * The kernel stamps and writes a record without being preempted. So a reader that finds itself on its own CPU after
 * reading the clock knows that every older record is in the ring, and its watermark is exact. Anywhere else it allows
 * READER_SLACK_NS for a record that is being written.
 *
 * Threads: the calls marked "merger" are for the lane's consumer; the others may come from any one thread.
 */
#ifndef FASTREC_CORE_RING_READER_H
#define FASTREC_CORE_RING_READER_H

#include "base/time/record_clock.h"
#include "core/event/event.h"
#include "core/ring/gap.h"
#include "core/ring/loss_counters.h"
#include "core/ring/ring.h"
#include "sort/lane.h"

#define READER_SLACK_NS (10 * NS_PER_MS)

/* One CPU's rings. What it points to must outlive the reader. */
struct reader_source {
	uint32_t cpu;
	struct ring ring;
	struct ring backward_ring;  /* for overwriting events; its page may be NULL */
	const struct cpu_set *home; /* where the reader should run; NULL for anywhere */

	/* Called on the reader's thread if ring.fd polls as hung up, to put a live one in its place. Or NULL. */
	void (*reopen)(const struct reader_source *source);
	const void *context;
};

struct reader_config {
	struct reader_source source;
	uint32_t lane_index;
	size_t lane_bytes;
	const struct event *events;
	uint64_t sample_type;
	bool tag_events; /* look up every record's event, even if nothing else requires it */
	bool never_shed;
	struct gap_report *gaps; /* or NULL */
	const struct record_clock *clock;
	const struct cpu_set *allowed_cpus;
	struct thread_priority priority;
	struct doorbell *merger_bell;
	struct housekeeping_signal *housekeeping; /* raised when records may have been lost */
};

struct reader;

int reader_create(struct reader **out, const struct reader_config *config, struct error *err);

/*
 * Notes an event's id on the reader's CPU. The reader knows of it from reader_start() or reader_commit_ids() on, which
 * must come before the event is enabled. Both return 0 or -ENOMEM.
 */
int reader_add_id(struct reader *reader, uint64_t id, size_t event, uint64_t file_id);
int reader_commit_ids(struct reader *reader);

int reader_start(struct reader *reader, struct error *err);

/* Asks the thread to end. */
void reader_dismiss(struct reader *reader);

/* Dismisses the thread and waits for it. Returns the CPU time that it used. */
uint64_t reader_join(struct reader *reader);

void reader_destroy(struct reader *reader); /* NULL is fine. */

struct lane *reader_lane(const struct reader *reader);

/* The lane that snapshots go to, or NULL if there is no backward ring. */
struct lane *reader_snapshot_lane(const struct reader *reader);

/* What the reader shows of itself. Each field may be a little stale. */
struct reader_status {
	uint64_t passes;
	uint64_t full_passes; /* those that found the ring full, so that the kernel may have dropped records */
	uint64_t shed_samples;
	uint64_t trigger_ns; /* of the newest trigger hit in the lane, or 0 */
	bool needs_room;
	bool saw_damage; /* the ring has held something that was no record */
};

/* Any thread may ask. */
struct reader_status reader_status(struct reader *reader);

const struct reader_source *reader_source(const struct reader *reader);

/* Merger: asks for a watermark of at least time_ns. The reader sleeps until it can give one. */
void reader_request(struct reader *reader, uint64_t time_ns);

/* Merger: the events were disabled at stop_ns. The reader moves all that is left and publishes TIME_NEVER. */
void reader_request_end(struct reader *reader, uint64_t stop_ns);

/* Merger: wakes a reader that needs room, now that its lane has some. */
void reader_offer_room(struct reader *reader);

/* Merger: asks for a snapshot of that time, once the last is consumed. It is done when its lane's watermark is
 * until_ns. */
void reader_request_snapshot(struct reader *reader, uint64_t from_ns, uint64_t until_ns);

/*
 * Merger: moves a reader that gets no CPU time to the other CPUs, or if that has not helped, lets it use any. It
 * returns by itself some seconds later.
 */
void reader_displace(struct reader *reader);

/* How long it then stays away: twice as long as last time, unless it has been on its own CPU for long in between. */
uint64_t reader_return_delay_ns(uint64_t last_delay_ns, uint64_t at_home_ns);

#endif
