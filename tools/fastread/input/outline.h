/*
 * outline.h - when a recording begins and ends, and which file of a run it is, without reading its records.
 *
 * The file layout costs three small reads. Any other is opened in full, and read up to its first sample.
 */
#ifndef FASTREAD_INPUT_OUTLINE_H
#define FASTREAD_INPUT_OUTLINE_H

#include "io/read/data_reader.h"
#include "io/read/wall_clock.h"

/* Zeroed memory knows nothing. */
struct outline {
	bool is_sound; /* as far as it was read */
	struct wall_clock clock;
	uint64_t first_ns, last_ns; /* of its samples, as dates if it has those; 0 if unknown, or if it has none */
	bool is_empty;		    /* it is known to have none */

	/* From its events. */
	bool has_waits; /* so a sample may stand for time before first_ns */
	bool overwrites, has_tracepoints, has_switch_records;

	/* From fastrec's note. */
	uint64_t run_id, first_file, last_file;
	bool is_unfinished, is_unpacked;
};

/* Returns 1 if that was enough; 0 for a recording that needs outline_of_reader(); -EBADMSG if it is none; or an errno.
 */
int outline_of_extent(struct extent extent, struct outline *out);
int outline_of_file(int fd, struct outline *out);

/* Uses up the reader. With finds_end, it reads all records if nothing else tells where they end. */
void outline_of_reader(struct data_reader *reader, bool finds_end, struct outline *out);

/* What an open recording says, and then what one more sample adds to that. */
void outline_of_info(const struct data_info *info, struct outline *out);
void outline_add_sample(struct outline *outline, uint64_t time_ns);

#endif
