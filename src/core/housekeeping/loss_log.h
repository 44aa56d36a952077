/*
 * loss_log.h - warns of losses while the recording goes on, at a bounded rate, and finds out what caused them.
 *
 * Threads: one.
 */
#ifndef FASTREC_CORE_HOUSEKEEPING_LOSS_LOG_H
#define FASTREC_CORE_HOUSEKEEPING_LOSS_LOG_H

#include "base/threads/cpu_wait.h"
#include "io/write/writer.h"

/* The run's so far. */
struct loss_totals {
	uint64_t in_rings, shed, tracking;
};

/* Zeroed memory with the first two fields set is an empty log. */
struct loss_log {
	struct writer *writer;
	const struct notifier *notifier;

	struct loss_totals told;
	uint64_t due_ns; /* when to tell of what has been lost since; 0 while nothing has */
	uint64_t quiet_until_ns;
	uint64_t measure_ns;
	struct cpu_waits waits;
	uint64_t cpu_wait_ns, output_ns, writer_busy_ns; /* at the last measurement */
	bool lacked_cpu;				 /* for some loss that has been told of */
};

void loss_log_free(struct loss_log *log);

/* Call it when the totals may have grown, and about once a second. */
void loss_log_tend(struct loss_log *log, struct loss_totals totals, uint64_t now_ns);

/* The recording is over, and its summary tells of the rest. Returns whether any loss was for want of a CPU. */
bool loss_log_close(struct loss_log *log, struct loss_totals totals);

#endif
