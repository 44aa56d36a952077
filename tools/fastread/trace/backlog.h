/*
 * backlog.h - holds a trace's text back from the console while a call chain in it waits for its deferred user frames.
 *
 * A thread can stay in the kernel for hours, so the wait ends at BACKLOG_MAX_BYTES of text, and in a live trace after
 * BACKLOG_PATIENCE_NS. Frames that come after that get a line of their own.
 */
#ifndef FASTREAD_TRACE_BACKLOG_H
#define FASTREAD_TRACE_BACKLOG_H

#include "fastread/input/deferred.h"
#include "fastread/trace/lines.h"

#define BACKLOG_MAX_BYTES (32 * MIB)
#define BACKLOG_PATIENCE_NS (80 * NS_PER_MS)

struct backlog {
	struct buf text; /* the caller appends the trace here. If memory runs out, text.failed is set */

	struct console *console;
	struct resolver *resolver;
	struct deferred deferred;
	const struct data_record *record; /* the one being learnt from */
	size_t text_start;		  /* what lies before it has been passed on */
	uint64_t dropped_bytes;		  /* from the front of `text` */
	struct buf places;		  /* where frames belong, in order */
	uint64_t dropped_places, next_place;
	size_t frames_bytes;
	uint64_t noticed_places,
		noticed_ns; /* how many places there had been when a live trace last ran out of input */
};

void backlog_init(struct backlog *backlog, struct console *console, struct resolver *resolver);
void backlog_free(struct backlog *backlog);

/* Call it after the frames that a deferred sample has. The others will be put there. */
void backlog_await_frames(struct backlog *backlog, const struct sample *sample);

/* Takes any record but a sample. */
void backlog_learn(struct backlog *backlog, const struct data_record *record);

/* No frames will come for the samples so far. */
void backlog_give_up(struct backlog *backlog);

/* Passes on to the console what need not wait. Returns as console_drain() does. */
bool backlog_drain(struct backlog *backlog);

/* The same, for a live trace that has run out of input. Returns the milliseconds until more is due, or -1. */
int backlog_drain_live(struct backlog *backlog, uint64_t wall_ns);

#endif
