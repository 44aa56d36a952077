/*
 * errand.h - a thread that makes calls which may hang, so that its owner need not wait for them.
 *
 * Threads: one owner.
 */
#ifndef FASTREC_SYMBOL_THREADS_ERRAND_H
#define FASTREC_SYMBOL_THREADS_ERRAND_H

#include "base/threads/thread.h"

#include <stdbool.h>

struct errand;

int errand_create(struct errand **out, const char *name, struct thread_priority priority, struct error *err);

/* NULL is fine. The last call has returned. */
void errand_destroy(struct errand *errand);

/* Leaves the thread behind with its memory and its argument, whether or not the call returns meanwhile. */
void errand_abandon(struct errand *errand);

/* The CPU time of its thread, which stands still while a call hangs. */
uint64_t errand_cpu_ns(const struct errand *errand);

/* The last call has returned. */
void errand_start(struct errand *errand, void (*call)(void *), void *argument);

/* Returns whether the call has returned by that time on CLOCK_MONOTONIC, which may be past. */
bool errand_wait(struct errand *errand, uint64_t deadline_ns);

#endif
