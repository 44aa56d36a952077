/*
 * threads.h - base/threads/thread.h, base/time/clock.h and pthread mutexes on top of the scheduler, and what the kernel
 * needs of it.
 */
#ifndef FASTREC_SIM_WORLD_THREADS_H
#define FASTREC_SIM_WORLD_THREADS_H

#include <stdbool.h>
#include <stdint.h>

/* The descriptor of a CPU's ring, and what makes it readable once. */
int ring_descriptor(uint32_t cpu);
void ring_descriptor_signal(uint32_t cpu);

/* Whether a CPU's reader is in a pass in which it was told that it runs there. */
bool reader_believes_it_is_home(uint32_t cpu);

#endif
