/*
 * wait_sample.h - makes the offcpu-time sample of a wait, from the sample that the kernel took when the thread stopped.
 *
 * The result has the kernel's fields without RAW, and the wait's kind as its IP and innermost frame.
 */
#ifndef FASTREC_CORE_MERGE_WAITS_WAIT_SAMPLE_H
#define FASTREC_CORE_MERGE_WAITS_WAIT_SAMPLE_H

#include "core/merge/waits/frames.h"

struct wait {
	enum wait_kind kind;
	uint64_t end_ns, period_ns;
	const struct perf_event_header *stop; /* the kernel's sample, which is well formed; or NULL */

	/* Only these are known without it. */
	uint64_t id, user_ip; /* the latter may be 0 */
	uint32_t pid, tid, cpu;
};

/* The most that the sample takes, given the kernel's or NULL. */
size_t wait_sample_most_bytes(const struct perf_event_header *stop);

/* attr is the kernel's. `out` has room for RECORD_MAX_BYTES. */
void wait_sample_make(struct perf_event_header *out, const struct perf_event_attr *attr, const struct wait *wait);

#endif
