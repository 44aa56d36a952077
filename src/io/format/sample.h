/*
 * sample.h - finds the fields of a PERF_RECORD_SAMPLE, checking every length against the record's size.
 */
#ifndef FASTREC_IO_FORMAT_SAMPLE_H
#define FASTREC_IO_FORMAT_SAMPLE_H

#include "io/format/record.h"

/* PERF_SAMPLE_BRANCH_COUNTERS, which the headers of Linux before 6.8 lack: a word for each branch follows the last. */
#define BRANCH_COUNTERS (UINT64_C(1) << 19)

/* A field that the event does not have is 0 or NULL. Pointers lead into the record. */
struct sample {
	uint64_t id, ip;
	uint32_t pid, tid;
	uint64_t time_ns, address;
	uint32_t cpu;
	uint64_t period;
	const uint8_t *read_values; /* as laid out by the event's read_format */
	size_t read_size;
	const uint8_t *callchain; /* 8 bytes an entry, PERF_CONTEXT_* markers included */
	uint64_t callchain_count;
	const uint8_t *raw;
	uint32_t raw_size;
	const uint8_t *registers; /* the user's, after their ABI; NULL if that is none */
	const uint8_t *stack;	  /* stack_size bytes, of which the kernel filled the first stack_used */
	uint64_t stack_size, stack_used;
};

/* Returns false if the record is too short for what attr says it holds. Fields after the stack are not examined. */
bool sample_parse(const struct perf_event_attr *attr, const struct perf_event_header *record, struct sample *out);

/* Where the values lie in the result of read(2), or in a sample's read_values. Offsets are in bytes. */
struct read_layout {
	size_t first;  /* of the first value */
	size_t stride; /* from one group member to the next */
	size_t id;     /* of the first id; 0 if there is none */
	size_t lost;   /* of the first count of lost records; 0 if there is none */
	size_t size;   /* of everything, with one member */
};

struct read_layout read_layout_of(uint64_t read_format);

#endif
