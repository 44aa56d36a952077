/*
 * kernel.h - a model of the kernel's side of the rings, and its ledger of every record that it made.
 *
 * As in Linux, a CPU stamps a record and then writes it, and runs no thread in between; but an interrupt may write
 * others first. A full ring drops the record, and tells of that in a LOST record ahead of the next one that fits.
 */
#ifndef FASTREC_SIM_WORLD_KERNEL_H
#define FASTREC_SIM_WORLD_KERNEL_H

#include "core/pipeline.h"
#include "sim/scenario.h"

#define SIM_SAMPLE_TYPE (RING_SAMPLE_TYPE | PERF_SAMPLE_CPU | PERF_SAMPLE_RAW)
#define SIM_FIRST_TID 100 /* each CPU runs one thread, which COMM records rename */

enum kind {
	KIND_FORWARD,
	KIND_BACKWARD,
	KIND_TRACKING,
	KIND_TRIGGER,
	KIND_COUNT
};

/* Its place in the ledger, from 1, is its serial: a sample has that as its address, and a COMM record as its name. */
struct made_record {
	uint64_t time_ns;
	uint64_t end;  /* the bytes written to its ring, with it */
	uint32_t name; /* the serial of its CPU's last COMM record that was not lost */
	uint32_t size, cpu;
	enum kind kind;
	bool lost;
	bool interrupted;
	bool may_be_late; /* it was slower to arrive than the design allows for */
	bool seen;	  /* for the checks */
};

struct ledger {
	struct made_record *records;
	uint32_t count; /* with the unused first */
	bool any_may_be_late;
	uint64_t lost[KIND_COUNT], lost_before_start;
	uint64_t backward_bytes[SIM_MAX_CPUS]; /* written on each CPU */
};

extern struct ledger ledger;

static inline uint64_t event_id(enum kind kind, uint32_t cpu)
{
	return 1 + (uint64_t)cpu * KIND_COUNT + kind;
}

/* Creates the rings, and starts to write tracking records. Returns a source for each CPU. */
const struct reader_source *kernel_start(void);

void kernel_enable_sampling(void);

/* Disables every event, and waits for the writes that are under way. */
void kernel_stop(void);

struct loss_counters kernel_loss_counters(void);

/* Writes the bytes of a record in the ledger. */
void kernel_format(uint32_t serial, uint64_t *out);

#endif
