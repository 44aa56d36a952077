/*
 * lock.h - mutexes that an urgent thread shares with others.
 */
#ifndef FASTREC_BASE_THREADS_LOCK_H
#define FASTREC_BASE_THREADS_LOCK_H

#include <pthread.h>

/*
 * Makes a mutex whose holder inherits the priority of a real-time waiter, so that the merger does not wait behind a
 * thread that other tasks keep from the CPU. Where the kernel lacks that, it is an ordinary one.
 */
void lock_init_inheriting(pthread_mutex_t *lock);

#endif
