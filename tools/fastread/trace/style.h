/*
 * style.h - decides how the samples of an event are printed.
 */
#ifndef FASTREAD_TRACE_STYLE_H
#define FASTREAD_TRACE_STYLE_H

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
	enum syscall_family family;
	const char *syscall; /* its name, in the named family */
	bool has_exit;	     /* the input also has the event that ends this one's calls */
};

struct style style_of(struct tracepoints *tracepoints, struct stream *stream, const struct data_event *event);

#endif
