/*
 * losses.h - works out what the kernel dropped from each ring, and from which event.
 *
 * A LOST record gives a ring's total, but only once a later write succeeds, and names no event. The events' counters
 * say whose records they were. Both describe the same loss: the counters are believed, and only what a ring's total
 * has beyond them, as on kernels without counters, is charged to a sampling event.
 * Threads: the merger's.
 */
#ifndef FASTREC_CORE_MERGER_LOSSES_H
#define FASTREC_CORE_MERGER_LOSSES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum loss_kind {
	LOSS_OF_SAMPLES,
	LOSS_OF_TRACKING,
	LOSS_OF_EITHER, /* counted as samples */
};

struct loss {
	uint32_t lane;
	enum loss_kind kind;
	uint64_t id; /* of the event, as the files list it */
	uint64_t count;
};

struct loss_receiver {
	void (*take)(void *context, const struct loss *loss);
	void *context;
};

struct loss_reading {
	uint64_t counted;    /* the sum of the ring's counters, since they were opened */
	uint64_t unreported; /* dropped after the ring's last LOST record, if that was asked */
	uint64_t sampling_id;
	bool tracking_is_counted;
};

struct loss_counters {
	/*
	 * Hands over what each of a ring's counters has gained since it was last read. `flush` is set only when the
	 * ring is drained for good, and asks for `unreported` as well. It may be NULL if there are no counters.
	 */
	struct loss_reading (*read)(void *context, uint32_t lane, bool flush, const struct loss_receiver *receiver);
	void *context;
};

struct losses;

/* Returns 0 or -ENOMEM. */
int losses_create(struct losses **out, size_t lane_count, struct loss_counters counters, struct loss_receiver receiver);
void losses_destroy(struct losses *losses); /* NULL is fine. */

/* Takes a LOST record's count. One from before the recording began is never charged to anybody. */
void losses_add(struct losses *losses, uint32_t lane, uint64_t count, bool before_start);

/* Takes how often a ring has been found full. A ring that then falls silent never sends a LOST record. */
void losses_note_full(struct losses *losses, uint32_t lane, uint64_t times);

/* Whether either has brought news since losses_settle(). */
bool losses_are_pending(const struct losses *losses);

/* Reports the losses of the rings that have had such news since the last call. */
void losses_settle(struct losses *losses);

/*
 * Reports the rest of one ring's losses, when its events are disabled and it is drained. Some kernels also count as
 * lost the ticks that a timer skipped, which never were records. For a ring that was never full, it returns those.
 */
uint64_t losses_close(struct losses *losses, uint32_t lane);

#endif
