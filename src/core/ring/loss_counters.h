/*
 * loss_counters.h - the kernel's counts of lost records, and the readers' signal that it is time to read them.
 */
#ifndef FASTREC_CORE_RING_LOSS_COUNTERS_H
#define FASTREC_CORE_RING_LOSS_COUNTERS_H

#include "base/threads/doorbell.h"

/* Asks the housekeeping thread to look for losses and new modules. Any thread may. Zeroed memory is one. */
struct housekeeping_signal {
	_Atomic uint64_t count;
	struct doorbell bell;
};

static inline void housekeeping_signal_raise(struct housekeeping_signal *signal)
{
	/* Release, paired with housekeeping_signal_count(): the figures that it is raised for have been stored. */
	atomic_fetch_add_explicit(&signal->count, 1, memory_order_release);
	doorbell_ring(&signal->bell);
}

static inline uint64_t housekeeping_signal_count(struct housekeeping_signal *signal)
{
	/* Acquire, paired with housekeeping_signal_raise(). */
	return atomic_load_explicit(&signal->count, memory_order_acquire);
}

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

#endif
