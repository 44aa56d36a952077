/*
 * tracepoints.h - reads and prints the fields of tracepoint samples, through libtraceevent.
 *
 * The library trusts both formats and data, so nothing reaches it unchecked.
 */
#ifndef FASTREAD_TRACE_TRACEPOINTS_H
#define FASTREAD_TRACE_TRACEPOINTS_H

#include "fastread/input/stream.h"
#include "symbol/resolver.h"

struct tep_event;
struct tracepoints;

/* NULL if out of memory. The resolver names the kernel addresses that formats print as symbols. */
struct tracepoints *tracepoints_create(struct resolver *resolver);
void tracepoints_destroy(struct tracepoints *tracepoints); /* NULL is fine. */

/* The event's format, which lives as long as `tracepoints`; NULL if the recording has none that can be used. */
struct tep_event *tracepoints_format(struct tracepoints *tracepoints, struct stream *stream,
				     const struct data_event *event);

const char *tracepoint_system(const struct tep_event *format);
const char *tracepoint_name(const struct tep_event *format);

/* Whether the sample holds all the fields of the format. The two below need that. */
bool tracepoint_fits(const struct tep_event *format, const struct sample *sample);

/* A number, or one element of an array of count, sign-extended if it is signed. Returns false if there is none. */
bool tracepoint_number(struct tep_event *format, const struct sample *sample, const char *field, size_t index,
		       size_t count, uint64_t *out);

/* Appends the fields as the kernel would print them, escaped. */
void tracepoints_print(struct tracepoints *tracepoints, struct tep_event *format, const struct sample *sample,
		       struct buf *out);

#endif
