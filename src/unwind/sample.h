/*
 * sample.h - unwinds a PERF_RECORD_SAMPLE, and turns its stack dump into the user part of its call chain.
 */
#ifndef FASTREC_UNWIND_SAMPLE_H
#define FASTREC_UNWIND_SAMPLE_H

#include "io/format/sample.h"
#include "unwind/unwinder.h"

/* In the misc of a sample whose dump was replaced: its frames do not reach the root. No kernel or perf uses the bit. */
#define SAMPLE_MISC_CUT (1U << 11)

/* Whether a sample has registers and a dump that are meant for unwinding. */
static inline bool sample_has_dump(const struct perf_event_attr *attr, const struct sample *sample)
{
	return sample->registers && (attr->sample_type & PERF_SAMPLE_STACK_USER) &&
	       (attr->sample_type & PERF_SAMPLE_CALLCHAIN);
}

/* The sample has a dump. It gives no more frames than sample_replace_dump() has room for. */
struct unwind_result sample_unwind(struct unwinder *unwinder, const struct unwind_arch *arch,
				   const struct perf_event_attr *attr, const struct sample *sample,
				   const struct unwind_process *process);

/*
 * Appends the frames to the call chain, and leaves the sample without registers or dump. That is done in place, and
 * never makes it longer. `sample` is no longer valid afterwards.
 */
void sample_replace_dump(struct perf_event_header *record, const struct perf_event_attr *attr,
			 const struct sample *sample, const uint64_t *frames, size_t count);

#endif
