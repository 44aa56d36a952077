#include "core/merge/waits/frames.h"

#include "io/format/sample.h"

/* It lies in the kernel's half, but is not a canonical address, so no code can be there. */
#define FIRST_ADDRESS UINT64_C(0x8000000000001000)
#define FRAME_BYTES 16
#define KSYMBOL_OUT_OF_LINE 2 /* PERF_RECORD_KSYMBOL_TYPE_OOL, which kernel headers before 5.9 lack */

static const char *const names[WAIT_KINDS] = {
	[WAIT_BLOCKED] = "[blocked]",
	[WAIT_SLEEPING] = "[sleeping]",
	[WAIT_DISK] = "[disk wait]",
	[WAIT_PREEMPTED] = "[preempted]",
};

uint64_t wait_frame_address(enum wait_kind kind)
{
	return FIRST_ADDRESS + (uint64_t)kind * FRAME_BYTES;
}

int wait_frames_name(const struct record_sink *sink)
{
	int rc = 0;

	for (enum wait_kind kind = 0; kind < WAIT_KINDS && rc == 0; kind++) {
		const struct record_ksymbol symbol = { .header.type = PERF_RECORD_KSYMBOL,
						       .address = wait_frame_address(kind),
						       .length = FRAME_BYTES,
						       .type = KSYMBOL_OUT_OF_LINE };

		rc = record_emit(sink, &symbol.header, sizeof(symbol), names[kind]);
	}
	return rc;
}

/* A wait's chain starts with PERF_CONTEXT_KERNEL and the made-up frame. */
static bool has_kernel_frames(const struct perf_event_attr *attr, const struct perf_event_header *record)
{
	struct sample sample;

	return sample_parse(attr, record, &sample) && sample.callchain_count > 2 &&
	       load_u64(sample.callchain + 16) < (uint64_t)PERF_CONTEXT_MAX;
}

/* Before and after the first sample with kernel frames; and ever more seldom, as a filter may hide that one. */
bool wait_frames_need_names(struct frame_naming *naming, const struct perf_event_attr *attr,
			    const struct perf_event_header *record)
{
	const bool was_due = naming->is_due;

	naming->samples++;
	naming->is_due = !naming->had_kernel_frames && has_kernel_frames(attr, record);
	naming->had_kernel_frames |= naming->is_due;
	return was_due || naming->is_due || naming->samples == floor_pow2(naming->samples);
}
