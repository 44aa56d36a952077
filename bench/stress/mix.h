/*
 * mix.h - made-up samples that look, to a compressor, like those of real recordings.
 *
 * A ring's samples follow from its number alone, apart from their times, so the check can make them again.
 */
#ifndef FASTREC_BENCH_STRESS_MIX_H
#define FASTREC_BENCH_STRESS_MIX_H

#include "base/error.h"
#include "io/format/record.h"

#define MIX_MIN_BYTES 64
#define MIX_MAX_EVENTS 6
#define MIX_MAX_DEPTH 12
#define MIX_FIRST_PID 1000
#define MIX_TASKS 16
#define MIX_KERNEL_TEXT UINT64_C(0xffffffff81000000)
#define MIX_KERNEL_BYTES (16 * MIB)

enum mix_kind {
	MIX_SYSCALL,
	MIX_MIXED,
	MIX_CALLCHAIN,
	MIX_STACK,
	MIX_SIZED,
};

struct mix {
	enum mix_kind kind;
	uint32_t least_bytes, most_bytes; /* for MIX_SIZED */
};

/* Where one ring's samples have got to. */
struct mix_cursor {
	uint64_t dice, number;
	uint32_t ring, task;
	uint32_t site;			   /* in the task's loop of tracepoints */
	uint32_t depth;			   /* of its call stack */
	uint64_t functions[MIX_MAX_DEPTH]; /* outermost first */
};

const char *mix_name(const struct mix *mix);
uint64_t mix_typical_bytes(const struct mix *mix);

size_t mix_event_count(const struct mix *mix);
const char *mix_event_name(const struct mix *mix, size_t event);

/* The same for each event: a software event's, as perf would want a tracepoint's format. */
struct perf_event_attr mix_attr(const struct mix *mix);

struct mix_cursor mix_start(uint32_t ring);

/*
 * Makes the ring's next sample, with no time, in RECORD_MAX_BYTES at `words`, and returns its size. In a ring, a stack
 * dump goes on with bytes that the kernel left as it found them; in a file it must not.
 */
size_t mix_next(const struct mix *mix, struct mix_cursor *cursor, uint64_t *words, bool in_ring);

static inline uint64_t mix_id(uint64_t ring, uint64_t event)
{
	return 1 + ring * MIX_MAX_EVENTS + event;
}

static inline uint64_t mix_ring_of(uint64_t id)
{
	return (id - 1) / MIX_MAX_EVENTS;
}

#endif
