/*
 * framer.h - cuts a source into records, and opens the compressed ones. It looks no further than their headers.
 *
 * A zstd frame that has a checksum is read whole, and yields nothing unless that matches.
 */
#ifndef FASTREC_IO_READ_FRAMER_H
#define FASTREC_IO_READ_FRAMER_H

#include "base/error.h"
#include "io/format/record.h"
#include "io/read/source.h"

#include <zstd.h>

struct frame {
	struct perf_event_header header; /* in this machine's byte order */
	const uint8_t *bytes;		 /* all of the record as written, on loan and perhaps not aligned */
	uint64_t offset;
	bool was_compressed;
};

/* Set the first four fields and zero the rest. */
struct framer {
	struct source source;
	const char *name;
	bool swapped;
	bool has_checksums; /* a frame without one is damage; meeting one sets it too */

	ZSTD_DStream *zstd; /* one stream runs through all compressed records; NULL before the first */
	ZSTD_inBuffer input;
	bool may_have_output;
	uint64_t input_offset;
	struct window output;
	struct buf gathered; /* a checksum and its frame, where they take several records */
};

/* Closes the source too. */
void framer_free(struct framer *framer);

/* Returns 1 with a record, 0 at the end, or a negative errno. */
int framer_next(struct framer *framer, struct frame *out, struct error *err);

#endif
