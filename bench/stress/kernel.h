/*
 * kernel.h - what the pipeline expects of the kernel, in plain memory: rings, their wake-ups, and a promise about time.
 *
 * The kernel is never preempted between stamping a record and writing it, but a producer thread can be, for any
 * length of time. So the pipeline's clock is not let past a stamp that may still be unwritten: to the pipeline, a
 * producer that loses its CPU is time standing still. The check can then demand perfect order on a crowded machine.
 *
 * The linker routes four of the pipeline's calls through here (mk/bench.mk); its code is the product's, unchanged.
 * There is one kernel at a time.
 */
#ifndef FASTREC_BENCH_STRESS_KERNEL_H
#define FASTREC_BENCH_STRESS_KERNEL_H

#include "core/ring/reader.h"
#include "stress/options.h"

/* Makes the rings, and raises the descriptor limit for them. kernel_close() undoes it, also after a failure. */
int kernel_open(const struct options *options, struct error *err);
void kernel_close(void);

const struct reader_source *kernel_sources(void);
const struct record_clock *kernel_clock(void);

/* The real time, for stamps. Only a producer that holds the clock may use it for one. */
uint64_t kernel_now_ns(void);

/* The producer is about to stamp records: the pipeline's clock stops. */
void kernel_hold_clock(size_t producer);

/* All that the producer stamped up to time_ns is written: the clock may go that far. */
void kernel_advance_clock(size_t producer, uint64_t time_ns);

/* The producer has nothing stamped and unwritten, and is going to sleep or end. */
void kernel_release_clock(size_t producer);

/* For each ring's one producer. */
bool kernel_has_room(size_t ring, size_t size);
void kernel_write(size_t ring, const void *record, size_t size);

#endif
