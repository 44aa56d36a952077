/*
 * doorbell.h - lets threads sleep until another has news, without losing a wake-up. Zeroed memory is a doorbell.
 *
 * A sleeper takes a ticket, looks for work, and waits with the ticket only if it found none. A ring at any moment
 * after the ticket was taken ends that wait. Ringing makes no system call unless somebody sleeps.
 */
#ifndef FASTREC_BASE_THREADS_DOORBELL_H
#define FASTREC_BASE_THREADS_DOORBELL_H

#include "base/threads/thread.h"

struct doorbell {
	_Atomic uint32_t rings;
	_Atomic uint32_t sleepers;
};

static inline uint32_t doorbell_ticket(struct doorbell *bell)
{
	/* Acquire, paired with doorbell_ring(): the news of every ring that the ticket counts is visible. */
	return atomic_load_explicit(&bell->rings, memory_order_acquire);
}

static inline void doorbell_wait(struct doorbell *bell, uint32_t ticket, uint64_t timeout_ns)
{
	/* Sequentially consistent, paired with doorbell_ring(): either it sees this sleeper, or the futex sees its
	 * ring and does not sleep. */
	atomic_fetch_add(&bell->sleepers, 1);
	futex_wait(&bell->rings, ticket, timeout_ns);
	atomic_fetch_sub(&bell->sleepers, 1);
}

/* Wakes one sleeper. */
static inline void doorbell_ring(struct doorbell *bell)
{
	/* Sequentially consistent, paired with doorbell_wait() and doorbell_ticket(). */
	atomic_fetch_add(&bell->rings, 1);
	if (atomic_load(&bell->sleepers))
		futex_wake(&bell->rings, 1);
}

#endif
