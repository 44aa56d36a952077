/*
 * condition.h - a condition variable whose deadlines are on CLOCK_MONOTONIC.
 */
#ifndef FASTREC_SYMBOL_THREADS_CONDITION_H
#define FASTREC_SYMBOL_THREADS_CONDITION_H

#include <pthread.h>
#include <stdint.h>

void condition_init(pthread_cond_t *condition);

/* The deadline may be TIME_NEVER. */
void condition_wait(pthread_cond_t *condition, pthread_mutex_t *lock, uint64_t deadline_ns);

#endif
