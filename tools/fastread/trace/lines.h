/*
 * lines.h - the parts that a trace's lines are made of. All of them escape what they append.
 */
#ifndef FASTREAD_TRACE_LINES_H
#define FASTREAD_TRACE_LINES_H

#include "symbol/resolver.h"

/* Who a line is about. */
struct actor {
	const char *command;
	uint32_t pid, tid, cpu;
	bool has_cpu;
};

struct actor actor_of(struct resolver *resolver, const struct data_record *record);

/* How the times of records are shown. Zeroed memory shows them as seconds. */
struct line_clock {
	bool shows_dates;
	uint64_t offset_ns; /* added to a record's time, it gives the time since 1970 */
};

/* The columns that start every line: time, CPU, command, process and thread. */
void line_begin(struct buf *out, const struct line_clock *clock, uint64_t time_ns, const struct actor *actor);

/* As seconds, or as a date in one word. Both have nine decimals. */
void line_add_time(struct buf *out, const struct line_clock *clock, uint64_t time_ns);
void line_add_seconds(struct buf *out, uint64_t ns);

/* "symbol+0x1a (libc.so.6)", or "0x401a (libc.so.6)". */
void line_add_location(struct buf *out, const struct location *location);

/* Bytes of no known format: quoted if they are text, in hexadecimal if not, and both ways if they may be either. */
void line_add_payload(struct buf *out, const uint8_t *bytes, size_t size);

/* The record's frames, one to a line. chain_only is as in struct frame_walk. */
void line_add_frames(struct buf *out, struct resolver *resolver, const struct data_record *record, bool chain_only);

#endif
