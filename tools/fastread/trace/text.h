/*
 * text.h - writes the trace's line for each kind of record.
 */
#ifndef FASTREAD_TRACE_TEXT_H
#define FASTREAD_TRACE_TEXT_H

#include "fastread/trace/backlog.h"
#include "fastread/trace/style.h"

/* The caller sets it up, and keeps now_ns up to date. */
struct text {
	struct backlog backlog;
	struct resolver *resolver;
	struct tracepoints *tracepoints;
	uint64_t now_ns;       /* the newest time so far, for a line that has none of its own */
	bool doubts_durations; /* backlog_retract() may take them out of their lines */
};

/* A call that has returned has the time of its exit, so the trace stays in order while one blocks. */
void text_add_call(struct text *text, const struct call *call);

/* A sample that is no system call. */
void text_add_event(struct text *text, const char *name, const struct style *style, const struct data_record *record);

void text_add_notice(struct text *text, const struct data_record *record, const char *notice);
void text_add_loss(struct text *text, const struct data_record *record, uint64_t count);

#endif
