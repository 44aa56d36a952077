/*
 * stats.h - the figures of a recording.
 */
#ifndef FASTREC_CORE_COMMON_STATS_H
#define FASTREC_CORE_COMMON_STATS_H

#include "base/error.h"
#include "io/format/file_report.h"

struct cpu_stats {
	uint32_t cpu;
	struct record_counts counts;
};

struct event_stats {
	const char *name;
	double running_share; /* of its enabled time in which it had a counter; negative if that is not known */
};

#define FULL_RUNNING_SHARE 0.98 /* reading the CPUs' times one after another leaves this much play */

struct run_stats {
	uint64_t elapsed_ns;
	uint64_t counted_ns; /* the elapsed time at which the counts were taken, as they move only at a flush */
	struct record_counts counts;
	struct stack_counts stacks;
	uint64_t unwritten_samples; /* taken from the rings but in no file, after a failure or at the size limit */
	uint64_t expired_samples;   /* left out of a dump for being older than the history that could name them */
	uint64_t skipped_ticks;	    /* at the end: periods that a timer slept through, where the kernel tells */
	bool lacked_cpu;	    /* at the end: some loss was for want of a CPU */
	bool loss_is_mixed;	    /* the kernel gave only totals, so lost_samples may include tracking records */
	uint64_t files;		    /* finished */
	uint64_t bytes;		    /* written, the unfinished file included */
	uint64_t raw_bytes;	    /* what those would be without compression */
	uint64_t live_bytes;	    /* of the unfinished file */
	uint64_t streamed_bytes;    /* taken by a stream; unlike bytes, it grows during a long write */
	bool compressed;
	const struct cpu_stats *cpus;
	size_t cpu_count;
	const struct event_stats *events; /* the sampling ones */
	size_t event_count;
};

/* Warns of each event that had a counter for only part of its time. Returns whether there was any. */
bool warn_of_shares(const struct notifier *notifier, const struct event_stats *events, size_t count);

/* "because ...; REMEDY", for samples that a reader shed or else that a ring had no room for. */
const char *loss_cause(bool shed, bool lacked_cpu);

#endif
