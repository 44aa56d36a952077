/*
 * style.h - decides how the samples of each event are read, and whether they are selected.
 */
#ifndef FASTREAD_TRACE_STYLE_H
#define FASTREAD_TRACE_STYLE_H

#include "fastread/trace/syscall_names.h"
#include "fastread/trace/syscalls.h"
#include "fastread/trace/tracepoints.h"

enum style_kind {
	STYLE_UNDECIDED,
	STYLE_LOCATION, /* a counter's sample: where it was taken */
	STYLE_PAYLOAD,	/* bytes from a BPF program, or from a tracepoint without a usable format */
	STYLE_FIELDS,
	STYLE_FAULT, /* with a format, that holds the addresses; without one, the sample does */
	STYLE_SYSCALL_ENTRY,
	STYLE_SYSCALL_EXIT,
};

struct style {
	enum style_kind kind;
	struct tep_event *format;
	bool is_selected; /* for a system call, the event of its entry or that of its exit is */

	enum syscall_family family;
	uint32_t architecture; /* see syscall_architecture() */
	const char *syscall;   /* its name, in the named family; see syscall_names.h */
	bool has_exit;	       /* the input also has the event that ends this one's calls */
	bool is_sampled;       /* only one in so many calls was recorded */
};

/* Set the first three fields and zero the rest. Running out of memory is a fatal failure of the stream's. */
struct styles {
	struct stream *stream;
	struct tracepoints *tracepoints;
	struct syscall_names *names;

	/* Of all inputs so far, once styles_survey() has seen them. */
	bool has_syscalls;	     /* selected or not */
	bool has_entries, has_exits; /* that are selected */

	struct buf of_events;		  /* of the current input */
	struct dictionary selected_calls; /* what follows sys_enter or sys_exit in a selected event's name */
	uint32_t surveyed_events;
};

/* Leaves it ready for another input. */
void styles_end_input(struct styles *styles);

/* Looks over the events that the current input has so far. Their formats are known by its first sample. */
void styles_survey(struct styles *styles);

/* NULL if out of memory. It is on loan until the next call. */
const struct style *styles_find(struct styles *styles, const struct data_event *event);

#endif
