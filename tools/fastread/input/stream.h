/*
 * stream.h - several inputs as one stream of records in time order: inputs.h, then coverage.h, then reorder.h.
 *
 * A damaged input gives the records before the damage; its error goes to the failures, and the next input follows.
 */
#ifndef FASTREAD_INPUT_STREAM_H
#define FASTREAD_INPUT_STREAM_H

#include "fastread/cli/read_options.h"
#include "fastread/input/coverage.h"
#include "fastread/input/events.h"
#include "fastread/input/reorder.h"

/* Any function may be NULL. */
struct stream_config {
	const struct selection *selection; /* it must outlive the stream */
	enum pack_use pack_use;
	bool keeps_files;		    /* see struct inputs_config */
	bool as_stored;			    /* do not sort, and also yield the records that are not the kernel's */
	bool states_extent;		    /* the command prints tally_describe_extent(), so do not warn of it */
	bool names_cgroups;		    /* stream_cgroup() will be asked */
	int (*on_wait)(void *context);	    /* see struct wait_hook */
	void (*on_break)(void *context);    /* the next input does not go on from where the last one ended */
	void (*on_file_end)(void *context); /* inputs.current and coverage.file still describe that file */
	void *context;
};

/* Commands may read the first five fields. */
struct stream {
	struct inputs inputs;
	struct coverage coverage;
	struct stream_events events;
	struct tracing_data formats; /* of the current input */
	bool has_dates;		     /* the same */

	struct reorder reorder;
	struct failures *failures;
	struct stream_config config;
	enum admission admission; /* of the current input */
	bool input_ended;	  /* though `reorder` may still have records of it */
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

/* The window in the current input's own times, from since_ns up to but without until_ns. */
struct time_window {
	uint64_t since_ns, until_ns;
};

struct time_window stream_window(const struct stream *stream);

/* A time of the current input as nanoseconds since 1970. It is returned as it is if it is 0, or without has_dates. */
uint64_t stream_date_ns(const struct stream *stream, uint64_t time_ns);

/* The path of a sample's cgroup, or NULL. It lives as long as the stream, and equal paths have equal addresses. */
const char *stream_cgroup(struct stream *stream, const struct data_record *record);

#endif
