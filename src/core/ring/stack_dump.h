/*
 * stack_dump.h - cuts a sample's stack dump to the part that is worth copying.
 *
 * That is what the kernel filled. For unwinding it is less still: the top of a main thread's stack holds the
 * environment and up to 8 KiB of padding, which is often more than all its frames.
 */
#ifndef FASTREC_CORE_RING_STACK_DUMP_H
#define FASTREC_CORE_RING_STACK_DUMP_H

#include "io/format/sample.h"

#define DUMP_TOP_SLOTS 64

/* By pid: how far below the end of a dump the frames ended last time. It is only a hint. Zeroed memory has none. */
struct dump_tops {
	uint16_t bytes[DUMP_TOP_SLOTS];
};

/*
 * Copies a sample that has a dump, with that cut short. `to` may be the sample itself. With `tops`, it is cut for
 * unwinding.
 */
void stack_dump_copy(struct dump_tops *tops, const struct perf_event_header *from, const struct sample *sample,
		     struct perf_event_header *to);

#endif
