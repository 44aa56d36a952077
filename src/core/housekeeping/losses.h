/*
 * losses.h - works out what the kernel dropped from each ring, and from which event.
 *
 * A LOST record gives a ring's total, but only once a later write succeeds, and names no event. The events' counters
 * say whose records they were. Both describe the same loss: the counters are believed, and only what a ring's total
 * has beyond them, as on kernels without counters, is charged to a sampling event.
 * Threads: one, and another that may call losses_add().
 */
#ifndef FASTREC_CORE_HOUSEKEEPING_LOSSES_H
#define FASTREC_CORE_HOUSEKEEPING_LOSSES_H

#include "core/ring/loss_counters.h"

struct losses;

/* Returns 0 or -ENOMEM. */
int losses_create(struct losses **out, size_t lane_count, struct loss_counters counters, struct loss_receiver receiver);
void losses_destroy(struct losses *losses); /* NULL is fine. */

/* Takes a LOST record's count. One from before the recording began is never charged to anybody. */
void losses_add(struct losses *losses, uint32_t lane, uint64_t count, bool before_start);

/*
 * Reports a ring's new losses, if it has had a LOST record or been found full again since the last call. A ring that
 * falls silent when it is full never sends a LOST record.
 */
void losses_settle(struct losses *losses, uint32_t lane, uint64_t times_full);

/*
 * Reports the rest of one ring's losses, when its events are disabled and it is drained. Some kernels also count as
 * lost the ticks that a timer skipped, which never were records. For a ring that was never full, it returns those.
 */
uint64_t losses_close(struct losses *losses, uint32_t lane, uint64_t times_full);

#endif
