/*
 * size_limits.h - how large the next batch may be under the limits on files and on the run, and when one is reached.
 */
#ifndef FASTREC_CORE_MERGE_SIZE_LIMITS_H
#define FASTREC_CORE_MERGE_SIZE_LIMITS_H

#include "core/merge/batcher.h"

/* The owner fills in the first group of fields, where 0 is no limit, and zeroes the rest. */
struct size_limits {
	uint64_t file_bytes, raw_bytes, run_bytes;
	size_t batch_bytes;
	const struct notifier *notifier;

	uint64_t file_limit, raw_limit; /* this file's, which are higher if its synthesized records need it */
	uint64_t opening_bytes;		/* of those records */
	uint64_t excess_bytes;		/* the room given out since it passed a limit */
	uint64_t closing_bytes, closing_raw_bytes; /* of the records that ended the last file */
	bool warned;
};

/* A new file holds raw_bytes of synthesized records. */
void size_limits_begin_file(struct size_limits *limits, struct batcher *batcher, uint64_t raw_bytes);

/*
 * Call the first before and the second after records that end a file whatever its size, so that the next file keeps
 * room for as many. No batch is open. They wait for the workers.
 */
void size_limits_begin_closing(struct size_limits *limits, struct batcher *batcher, uint64_t raw_bytes);
void size_limits_end_closing(struct size_limits *limits, struct batcher *batcher, uint64_t raw_bytes);

struct size_verdict {
	bool run_is_full;
	bool file_is_full; /* never while it has only its synthesized records */
	size_t room_bytes; /* for a batch in this file; at least the record's */
};

/* For a next record of record_bytes, in a file of raw_bytes. No batch is open. It may wait for the workers. */
struct size_verdict size_limits_judge(struct size_limits *limits, struct batcher *batcher, uint64_t raw_bytes,
				      size_t record_bytes);

#endif
