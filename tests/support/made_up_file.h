/*
 * made_up_file.h - builds perf.data in memory, field by field, in any layout and either byte order.
 *
 * The recording has two events. It holds a COMM, an MMAP2, and samples that alternate between the events, with a round
 * marker and a piece of hardware trace among them. Sample N has the time MADE_UP_FIRST_NS + N. Failure aborts.
 */
#ifndef FASTREC_TESTS_SUPPORT_MADE_UP_FILE_H
#define FASTREC_TESTS_SUPPORT_MADE_UP_FILE_H

#include "base/container/buf.h"

#define MADE_UP_PID 4242
#define MADE_UP_TID 4243
#define MADE_UP_CPU 3
#define MADE_UP_FIRST_NS UINT64_C(1000000000)
#define MADE_UP_IP UINT64_C(0x7f0000401234)
#define MADE_UP_TRACE_BYTES 24

struct made_up_shape {
	bool pipe, swapped;
	bool checkpoint;	   /* as fastrec leaves a file when it is killed */
	uint32_t compressed_type;  /* 0 for plain records */
	uint32_t compressed_bytes; /* in each compressed record, so that records straddle them */
	uint32_t samples;
	bool checksums; /* compressed by the recorder's own packer, in this machine's byte order; with 30 samples or
			   more */
};

/* Replaces the contents of out. Returns the offset of the first record that is not part of the preamble. */
size_t made_up_file(const struct made_up_shape *shape, struct buf *out);

/* A descriptor of a regular file with these contents, positioned at its start. */
int made_up_descriptor(const void *bytes, size_t size);

#endif
