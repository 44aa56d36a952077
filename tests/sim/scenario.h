/*
 * scenario.h - the machine, the load, the faults and the settings that a seed stands for. 0 turns a thing off.
 */
#ifndef FASTREC_SIM_SCENARIO_H
#define FASTREC_SIM_SCENARIO_H

#include <stdint.h>

#define SIM_MAX_CPUS 256

/* "Odds" of N mean one time in N. */
#define SCENARIO_FIELDS(X)                                                          \
	X(seed)                                                                     \
	X(cpus)                                                                     \
	X(usable_cpus)	/* the recorder's cpuset: the first so many */              \
	X(unpinned)	/* readers have no home */                                  \
	X(preempt_odds) /* at each atomic access, lock or system call */            \
	X(stall_sites)	/* one such place in so many is where long stalls happen */ \
	X(hog_from_ns)	/* a real-time task takes the last usable CPU */            \
	X(hog_for_ns)                                                               \
	X(duration_ns)                                                              \
	X(records)	 /* about how many the kernel makes */                      \
	X(burst_records) /* at most */                                              \
	X(idle_cpu_odds)                                                            \
	X(record_bytes) /* at most */                                               \
	X(noisy)	/* samples do not compress */                               \
	X(tracking_odds)                                                            \
	X(interrupt_odds)    /* between a record's stamping and its writing */      \
	X(frozen_write_odds) /* a write takes longer than the readers allow for */  \
	X(ring_bytes)                                                               \
	X(no_loss_counters)                                                         \
	X(scanned_processes)                                                        \
	X(scan_ns)	 /* for each process, at most */                            \
	X(stuck_scan_ns) /* one process blocks its reader */                        \
	X(buffer_bytes)                                                             \
	X(compressed)                                                               \
	X(pipe)                                                                     \
	X(flight) /* 1: all samples overwrite; 2: half of them */                   \
	X(requests)                                                                 \
	X(period_ns)                                                                \
	X(trigger_odds)                                                             \
	X(file_bytes)                                                               \
	X(raw_bytes)                                                                \
	X(max_bytes)                                                                \
	X(write_ns) /* at most */                                                   \
	X(short_write_odds)                                                         \
	X(failing_write) /* counted from 1; to a pipe, it may hang instead */       \
	X(failure_lasts)

#define SCENARIO_MEMBER(name) uint64_t name;
struct scenario {
	SCENARIO_FIELDS(SCENARIO_MEMBER)
};

struct scenario scenario_of(uint64_t seed);
void scenario_print(const struct scenario *scenario);

#endif
