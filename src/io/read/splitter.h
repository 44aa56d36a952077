/*
 * splitter.h - splits an input into records, and decompresses compressed records. It reads only their headers.
 *
 * A zstd frame that has a checksum is read whole, and yields no record unless the checksum matches.
 */
#ifndef FASTREC_IO_READ_SPLITTER_H
#define FASTREC_IO_READ_SPLITTER_H

#include "base/error.h"
#include "io/format/record.h"
#include "io/read/input.h"

#include <zstd.h>

/* A record that has not been parsed. */
struct raw_record {
	struct perf_event_header header; /* in this machine's byte order */
	const uint8_t *bytes;		 /* all of the record as written, on loan and perhaps not aligned */
	uint64_t offset;
	bool was_compressed;
};

/* Set the first four fields and zero the rest. */
struct splitter {
	struct input input;
	const char *name;
	bool swapped;
	bool has_checksums; /* a zstd frame without a checksum is damage; the first checksum sets this too */

	ZSTD_DStream *zstd; /* one stream runs through all compressed records; NULL before the first */
	ZSTD_inBuffer compressed;
	bool may_have_output;
	uint64_t compressed_offset;
	struct window output;
	struct buf gathered; /* a checksum and its zstd frame, if they span several records */
};

/* Closes the input too. */
void splitter_free(struct splitter *splitter);

/* Returns 1 with a record, 0 at the end, or a negative errno. */
int splitter_next(struct splitter *splitter, struct raw_record *out, struct error *err);

#endif
