/*
 * tally.h - counts records, disorder and loss, in the order in which they are stored. Zeroed memory is an empty tally.
 */
#ifndef FASTREAD_INPUT_TALLY_H
#define FASTREAD_INPUT_TALLY_H

#include "io/read/data_reader.h"

struct tally {
	uint64_t files, unfinished_files;
	uint64_t records;
	struct record_counts counts; /* `late` is the records stored after a newer one */
	uint64_t lost_records;	     /* of any type, by LOST records: the same loss as in `counts`, so never add them */
	uint64_t first_late_offset;
	uint64_t oldest_ns, newest_ns;		  /* of all records that have a time */
	uint64_t first_sample_ns, last_sample_ns; /* of samples */
};

void tally_record(struct tally *tally, const struct data_record *record);

/* Completes one file's tally with what only its note can say. */
void tally_finish_file(struct tally *file, const struct data_info *info);

void tally_add(struct tally *sum, const struct tally *file);

bool tally_has_loss(const struct tally *tally);

/* Appends a phrase such as "12 samples, 3 of them shed by the recorder", or "nothing". */
void tally_describe_loss(const struct tally *tally, struct buf *out);

/* Appends members of a JSON object, with no comma before the first or after the last. */
void tally_write_json(const struct tally *tally, struct buf *out);

#endif
