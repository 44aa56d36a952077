/*
 * backlog.h - holds a trace's text back from the printer while a call chain in it waits for its deferred user frames,
 * or while a line in it may yet be taken back.
 *
 * A thread can stay in the kernel for hours, so the wait ends at BACKLOG_MAX_BYTES of text, and in a live trace after
 * BACKLOG_PATIENCE_NS. Frames that come after that get a line of their own.
 */
#ifndef FASTREAD_TRACE_BACKLOG_H
#define FASTREAD_TRACE_BACKLOG_H

#include "base/time/clock.h"
#include "fastread/cli/printer.h"
#include "fastread/trace/lines.h"
#include "profile/deferred.h"

#define BACKLOG_MAX_BYTES (32 * MIB)
#define BACKLOG_PATIENCE_NS (80 * NS_PER_MS)

struct backlog {
	struct buf text;	 /* the caller appends the trace here. If memory runs out, text.failed is set */
	struct line_clock clock; /* the caller keeps it up to date */

	struct printer *printer;
	struct resolver *resolver;
	struct deferred deferred;
	const struct data_record *record; /* the one being learnt from */
	size_t text_start;		  /* what lies before it has been passed on */
	uint64_t dropped_bytes;		  /* from the front of `text` */
	struct buf places;		  /* where frames belong or doubtful lines start, in order */
	uint64_t dropped_places, next_place;
	uint64_t last_doubtful; /* the number of the newest such line's place, plus one */
	uint64_t retracted_end; /* the offset that follows the last line taken back and passed over */
	size_t frames_bytes;
	uint64_t noticed_places; /* how many places there were when a live trace ran out of input, */
	uint64_t noticed_ns;	 /* and when; they wait until BACKLOG_PATIENCE_NS after that */
};

void backlog_init(struct backlog *backlog, struct printer *printer, struct resolver *resolver);
void backlog_free(struct backlog *backlog);

/* Call it after the frames that a deferred sample has. The others will be put there. */
void backlog_await_frames(struct backlog *backlog, const struct sample *sample);

/* Call them around a line with its frames, or a part of a line, that backlog_retract() may take back. Times must not
 * decrease. */
void backlog_begin_doubtful(struct backlog *backlog, uint64_t time_ns);
void backlog_end_doubtful(struct backlog *backlog);

/* Takes back the doubtful lines that are later than after_ns, as far as they are still held. */
void backlog_retract(struct backlog *backlog, uint64_t after_ns);

/* Nothing so far will be taken back. */
void backlog_confirm(struct backlog *backlog);

/* Takes any record but a sample. */
void backlog_learn(struct backlog *backlog, const struct data_record *record);

/* No frames will come for the samples so far, and nothing so far will be taken back. */
void backlog_give_up(struct backlog *backlog);

/* Passes on to the printer what need not wait. Returns as printer_drain() does. */
bool backlog_drain(struct backlog *backlog);

/* The same, for a live trace that has run out of input. Returns the milliseconds until more is due, or -1. */
int backlog_drain_live(struct backlog *backlog, uint64_t wall_ns);

#endif
