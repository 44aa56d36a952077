/*
 * stream.h - several inputs as one stream of records in time order: inputs.h, then coverage.h, then reorder.h,
 * then selector.h. With a selection, the counts of samples and losses are of the selected ones.
 *
 * A damaged input gives the records before the damage; its error goes to the failures, and the next input follows.
 */
#ifndef FASTREAD_INPUT_STREAM_H
#define FASTREAD_INPUT_STREAM_H

#include "fastread/cli/read_options.h"
#include "fastread/input/coverage.h"
#include "fastread/input/events.h"
#include "fastread/input/reorder.h"
#include "fastread/select/selector.h"

/* Any function may be NULL. */
struct stream_config {
	const struct selection *selection; /* it must outlive the stream */
	enum pack_use pack_use;
	bool keeps_files;	/* see struct inputs_config */
	bool as_stored;		/* also yield the records that are not the kernel's, and sort only for a filter */
	bool states_extent;	/* the command prints read_stats_describe_extent(), so do not warn of it */
	bool names_cgroups;	/* stream_cgroup() will be asked */
	bool reads_whole_files; /* also past the end of the window */
	bool ignores_switches;	/* it times no wait by sched:sched_switch, which needs the earlier files too */
	bool looks_back;	/* see struct inputs_config. A window implies it */
	int (*on_wait)(void *context);	    /* see struct wait_hook */
	void (*on_break)(void *context);    /* the next input does not go on from where the last one ended */
	void (*on_file_end)(void *context); /* inputs.current and coverage.file still describe that file */
	void *context;
};

/* Commands may read the first five fields, and `failures`. */
struct stream {
	struct inputs inputs;
	struct coverage coverage;
	struct stream_events events;
	struct tracing_data formats; /* of the current input */
	bool has_dates;		     /* the same */

	struct selector selector;
	struct reorder reorder;
	bool sorts;
	struct dictionary counter_values; /* for counter_next(): each one's last, since the last break */
	struct failures *failures;
	struct stream_config config;
	enum admission admission; /* of the current input */
	uint64_t stop_ns;	  /* reading ends at a sample of this time */
	bool has_samples, has_stopped;
	bool input_ended; /* though `reorder` may still have records of it */
};

/* Returns false after a fatal failure, such as a missing input. Either way, stream_close() must follow. */
bool stream_open(struct stream *stream, const struct stream_config *config, struct failures *failures);
void stream_close(struct stream *stream); /* Zeroed memory is fine. */

/*
 * Returns false at the end or after a fatal failure, and must not be called again then. The record is on loan until the
 * next call; once sorted, it has no `stored` or `offset`.
 */
bool stream_next(struct stream *stream, struct data_record *out);

/* The stream's event for one of the current input's. NULL, with a fatal failure, if out of memory. */
struct stream_event *stream_event(struct stream *stream, const struct data_event *event);

/*
 * stream_next() yields every record of the inputs that it opens, as a sample outside the selection may explain one
 * inside it. The calls below are about the record that it yielded last.
 */

/*
 * Whether a sample counts for the event: by its thread, CPU and time. For a wait, which lasts for *period up to
 * *time_ns, both are cut to the part that lies in the window.
 */
bool stream_selects(struct stream *stream, const struct data_record *record, const struct stream_event *event,
		    uint64_t *time_ns, uint64_t *period);

/* The parts of that. The first takes any kind of record. */
bool stream_selects_task(struct stream *stream, const struct data_record *record);
bool stream_selects_event(struct stream *stream, const struct stream_event *event);

/*
 * Whether the record is among those that are counted. A loss is if it may have taken samples of the window, and
 * throttling if it lies there. Any other record must also be of a selected thread and CPU.
 */
static inline bool stream_selects_record(const struct stream *stream)
{
	return stream->selector.is_selected;
}

/* Whether there is a window or a filter. */
static inline bool stream_is_narrowed(const struct stream *stream)
{
	return stream->selector.narrows;
}

/* The window in the current input's own times. That of a pipe is empty until its first sample. */
struct time_window stream_window(const struct stream *stream);

/* A time of the current input as nanoseconds since 1970. It is returned as it is if it is 0, or without has_dates. */
uint64_t stream_date_ns(const struct stream *stream, uint64_t time_ns);

/* The path of a sample's cgroup, or NULL. It lives as long as the stream, and equal paths have equal addresses. */
const char *stream_cgroup(struct stream *stream, const struct data_record *record);

#endif
