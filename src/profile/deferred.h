/*
 * deferred.h - brings samples together with their user frames, where the kernel has put those in a record of their own.
 *
 * Such a sample's call chain ends in a cookie, which is the same for all samples of one stay of a thread in the kernel.
 * The record with the frames comes as that stay ends: after those samples, or just before the last few.
 * Memory: DEFERRED_MAX_BYTES. Past that, all that waits is given up.
 */
#ifndef FASTREC_PROFILE_DEFERRED_H
#define FASTREC_PROFILE_DEFERRED_H

#include "io/read/data_reader.h"

#define DEFERRED_MAX_BYTES (64 * MIB)

/* Set the first two fields and zero the rest. */
struct deferred {
	/*
	 * Gets each waiter exactly once, with the others of its cookie, one after another. `frames` is on loan, and has
	 * them as its sample's call chain; it is NULL if they will never come.
	 */
	void (*settle)(void *context, const void *waiters, size_t size, const struct data_record *frames);
	void *context;

	struct map64 threads;
	size_t held_bytes;
};

/* Whether the sample's call chain ends in a cookie. */
static inline bool is_deferred(const struct sample *sample)
{
	return sample->callchain_count >= 2 &&
	       load_u64(sample->callchain + 8 * (sample->callchain_count - 2)) == CONTEXT_USER_DEFERRED;
}

static inline uint64_t cookie_of(const struct sample *deferred_sample)
{
	return load_u64(deferred_sample->callchain + 8 * (deferred_sample->callchain_count - 1));
}

struct stay_id {
	uint32_t pid, tid;
	uint64_t cookie;
};

/* Each returns false if out of memory. */

/* Keeps a copy of `waiter`, which stands for a deferred sample, until it can be settled. That may be at once. */
bool deferred_wait(struct deferred *deferred, const struct sample *sample, const void *waiter, size_t size);
bool deferred_wait_in(struct deferred *deferred, const struct stay_id *id, const void *waiter, size_t size);

/* Takes any record but a sample. */
bool deferred_learn(struct deferred *deferred, const struct data_record *record);

/* Settles all waiters without frames, and frees everything. It may be used again afterwards. */
void deferred_give_up(struct deferred *deferred);

#endif
