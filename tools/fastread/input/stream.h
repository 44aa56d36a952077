/*
 * stream.h - the command line's inputs as one stream of records in time order.
 *
 * An input that is damaged gives what is sound; its error goes to the console, and the next input follows. One that
 * repeats an earlier one is left out. That, a gap in a run, a cut stream and expired samples each get a warning.
 */
#ifndef FASTREAD_INPUT_STREAM_H
#define FASTREAD_INPUT_STREAM_H

#include "fastread/cli/console.h"
#include "fastread/cli/options.h"
#include "fastread/input/copies.h"
#include "fastread/input/events.h"
#include "fastread/input/runs.h"
#include "fastread/input/sorter.h"
#include "fastread/input/tally.h"

/* What a command may choose. Any function may be NULL. */
struct stream_hooks {
	bool as_stored;			    /* do not sort, and also yield the records that are not the kernel's */
	bool states_extent;		    /* its output has tally_describe_extent(), so that needs no warning */
	int (*on_wait)(void *context);	    /* see struct wait_hook */
	void (*on_break)(void *context);    /* the next input does not go on from where the last one ended */
	void (*on_file_end)(void *context); /* `info`, `name` and `file` still describe that file */
	void *context;
};

struct stream {
	/* For commands to read. */
	const struct data_info *info; /* of the current input */
	const char *name;
	uint32_t file_number; /* from 1 */
	bool file_failed;
	struct tally file, total;   /* `total` covers the inputs that have ended */
	uint64_t overlapping_files; /* that begin before an earlier one has ended */
	uint32_t breaks;	    /* how often on_break was due */
	bool lacks_start;	    /* the run has records from before the last break, or before the first input */
	struct stream_events events;
	struct tracing_data formats; /* of the current input */
	struct runs runs;
	struct error first_error;

	/* Its own. */
	const struct options *options;
	struct console *console;
	struct stream_hooks hooks;
	struct data_reader *reader;
	struct sorter *sorter;
	struct data_record held; /* one that the sorter had no room for */
	bool is_holding, sorter_overflowed, file_ended, stopped;
	bool is_admitted, is_left_out, is_finished;
	struct run_part previous; /* the last input, if it ended whole; else zeros */
	struct copies copies;
	uint64_t done_bytes, total_bytes;
};

/* Returns false, with an error on the console, if an input is missing. Whichever it is, stream_close() must follow. */
bool stream_open(struct stream *stream, const struct options *options, struct console *console,
		 struct stream_hooks hooks);
void stream_close(struct stream *stream);

/* Returns false at the end. The record is on loan until the next call; once sorted, it has no `stored` or `offset`. */
bool stream_next(struct stream *stream, struct data_record *out);

/* The stream's event for one of the current input's. NULL, with the stream stopped, if out of memory. */
struct stream_event *stream_event(struct stream *stream, const struct data_event *event);

/* Reports an error of the current input's. Want of memory also stops the stream. */
void stream_fail(struct stream *stream, const struct error *err);
void stream_no_memory(struct stream *stream);

#endif
