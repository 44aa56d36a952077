/*
 * cpu_wait.h - how long this process's threads have been ready to run and not been given a CPU.
 *
 * Threads: one at a time for each struct cpu_waits.
 */
#ifndef FASTREC_BASE_THREADS_CPU_WAIT_H
#define FASTREC_BASE_THREADS_CPU_WAIT_H

#include "base/container/map64.h"

/* Zeroed memory counts from each thread's start. */
struct cpu_waits {
	struct map64 totals_ns; /* by thread, at the last measurement */
};

/* The most that one thread has waited since the last call; 0 on a kernel that does not tell. */
uint64_t cpu_waits_measure(struct cpu_waits *waits);

void cpu_waits_free(struct cpu_waits *waits);

#endif
