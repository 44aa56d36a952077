/*
 * records.h - decides what each record adds to a trace: a line, a call in the summary, or nothing.
 */
#ifndef FASTREAD_TRACE_RECORDS_H
#define FASTREAD_TRACE_RECORDS_H

#include "fastread/trace/gaps.h"
#include "fastread/trace/summary.h"
#include "fastread/trace/text.h"

/* What the command line asks for. */
struct trace_view {
	bool is_summary;
	bool only_calls; /* a summary, or with a least duration */
	bool shows_dates;
	uint64_t least_ns;
};

struct trace {
	struct trace_view view;
	struct failures failures;
	struct stream stream;
	struct syscall_names names;
	struct styles styles;
	struct syscalls syscalls;
	struct gaps gaps;
	struct text text;
	struct summary summary;
	struct time_window window; /* of the last record's input, as is the next */
	bool has_dates;
	bool lacks_dates, has_sampled_calls; /* in any input */

	uint64_t steps_back;
	uint64_t broken_off_ns; /* the newest time before the last break, as a date if that input had dates */
	bool broke_off_with_dates;
	bool has_waited; /* for input, with its events known */
};

/* For struct syscalls_config. The context is the trace. */
bool records_take_call(void *context, const struct call *call);

/* Takes every record of the stream, after the resolver. */
void records_take(struct trace *trace, const struct data_record *record);

/* The next record, if any, has no exits or deferred frames for the calls and samples that still wait. */
void records_break_off(struct trace *trace);

#endif
