/*
 * stream.h - several inputs as one stream of records in time order: inputs.h, then coverage.h, then reorder.h.
 *
 * A damaged input gives the records before the damage; its error goes to the failures, and the next input follows.
 */
#ifndef FASTREAD_INPUT_STREAM_H
#define FASTREAD_INPUT_STREAM_H

#include "fastread/input/coverage.h"
#include "fastread/input/events.h"
#include "fastread/input/reorder.h"

/* Any function may be NULL. */
struct stream_config {
	const char *const *paths;
	size_t path_count;
	enum pack_use pack_use;
	bool keeps_files;		    /* see struct inputs_config */
	bool as_stored;			    /* do not sort, and also yield the records that are not the kernel's */
	bool states_extent;		    /* the command prints tally_describe_extent(), so do not warn of it */
	int (*on_wait)(void *context);	    /* see struct wait_hook */
	void (*on_break)(void *context);    /* the next input does not go on from where the last one ended */
	void (*on_file_end)(void *context); /* inputs.current and coverage.file still describe that file */
	void *context;
};

/* Commands may read the first four fields. */
struct stream {
	struct inputs inputs;
	struct coverage coverage;
	struct stream_events events;
	struct tracing_data formats; /* of the current input */

	struct reorder reorder;
	struct failures *failures;
	struct stream_config config;
	enum admission admission; /* of the current input */
	bool input_ended;	  /* though `reorder` may still have records of it */
};

/* Returns false after a fatal failure, such as a missing input. Either way, stream_close() must follow. */
bool stream_open(struct stream *stream, const struct stream_config *config, struct failures *failures);
void stream_close(struct stream *stream);

/*
 * Returns false at the end or after a fatal failure, and must not be called again then. The record is on loan until the
 * next call; once sorted, it has no `stored` or `offset`.
 */
bool stream_next(struct stream *stream, struct data_record *out);

/* The stream's event for one of the current input's. NULL, with a fatal failure, if out of memory. */
struct stream_event *stream_event(struct stream *stream, const struct data_event *event);

#endif
