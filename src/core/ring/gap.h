/*
 * gap.h - tells the merger of a time in which tracking records may be missing, before the stream gets there.
 *
 * A LOST record cannot: it comes only with its ring's next record, after those that other CPUs wrote meanwhile. Gaps
 * that the merger has not yet asked about are joined into one.
 * Threads: one that tells and one that asks. Every access is sequentially consistent, with the others as its partners.
 */
#ifndef FASTREC_CORE_RING_GAP_H
#define FASTREC_CORE_RING_GAP_H

#include "base/time/clock.h"

#include <stdatomic.h>

/* Zeroed memory has had no gap. */
struct gap_report {
	_Atomic uint64_t from_ns, until_ns;
};

struct gap {
	uint64_t from_ns;  /* of the oldest that has begun since the last question; 0 if none has */
	uint64_t until_ns; /* of the newest of all; TIME_NEVER while it lasts */
};

/* Call it before publishing a watermark above from_ns. */
static inline void gap_begin(struct gap_report *report, uint64_t from_ns)
{
	uint64_t none = 0;

	atomic_store(&report->until_ns, TIME_NEVER);
	atomic_compare_exchange_strong(&report->from_ns, &none, from_ns ? from_ns : 1);
}

static inline void gap_end(struct gap_report *report, uint64_t until_ns)
{
	atomic_store(&report->until_ns, until_ns);
}

/* Call it after loading the watermarks. */
static inline struct gap gap_ask(struct gap_report *report)
{
	const uint64_t from_ns = atomic_load(&report->from_ns) ? atomic_exchange(&report->from_ns, 0) : 0;

	return (struct gap){ from_ns, atomic_load(&report->until_ns) };
}

#endif
