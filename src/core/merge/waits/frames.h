/*
 * frames.h - the kinds of wait, and the made-up innermost frames that show them. KSYMBOL records name those.
 */
#ifndef FASTREC_CORE_MERGE_WAITS_FRAMES_H
#define FASTREC_CORE_MERGE_WAITS_FRAMES_H

#include "io/format/record.h"

enum wait_kind {
	WAIT_BLOCKED, /* not known to be any of the others */
	WAIT_SLEEPING,
	WAIT_DISK,
	WAIT_PREEMPTED,
	WAIT_KINDS,
};

uint64_t wait_frame_address(enum wait_kind kind);

/* Returns 0 or what the sink returned. */
int wait_frames_name(const struct record_sink *sink);

/* Of one file. Zeroed memory is that of a file without samples. */
struct frame_naming {
	uint64_t samples;
	bool had_kernel_frames, is_due;
};

/*
 * Whether to name the frames again before this sample, which has that attr. When perf first meets a kernel address, it
 * reads /proc/kcore if it may, and then forgets every KSYMBOL but those of BPF programs.
 */
bool wait_frames_need_names(struct frame_naming *naming, const struct perf_event_attr *attr,
			    const struct perf_event_header *record);

#endif
