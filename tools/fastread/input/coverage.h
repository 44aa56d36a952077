/*
 * coverage.h - what the inputs hold and what they lack: counts, repeated inputs, and gaps in a run.
 *
 * A repeated input, a gap in a run, a cut pipe and expired samples each get a warning. Zeroed memory has seen no input.
 * For each input: zero `file`, coverage_admit(), read_stats_record() on `file`, coverage_end_input().
 */
#ifndef FASTREAD_INPUT_COVERAGE_H
#define FASTREAD_INPUT_COVERAGE_H

#include "fastread/input/duplicates.h"
#include "fastread/input/failures.h"
#include "fastread/input/inputs.h"
#include "fastread/input/runs.h"

struct coverage {
	struct read_stats file, total;	      /* of the current input; of those that have ended */
	uint64_t overlapping_files;	      /* that begin before an earlier one has ended */
	bool lacks_start;		      /* the run has files before the last ADMISSION_AFTER_BREAK input */
	uint64_t first_date_ns, last_date_ns; /* of the samples in `total`, unless lacks_dates */
	bool lacks_dates;
	uint64_t newest_date_ns; /* of any record */
	struct runs runs;
	struct run_part previous; /* the last input, if it ended whole; else zeros */
	struct duplicates duplicates;
};

enum admission {
	ADMISSION_PENDING,     /* coverage_admit() never returns it */
	ADMISSION_CONTINUES,   /* the input goes on where the last one ended */
	ADMISSION_AFTER_BREAK, /* it does not: it is of another run, or files or records are missing before it */
	ADMISSION_LEFT_OUT,    /* it repeats records of an earlier input, and must not be read */
};

void coverage_free(struct coverage *coverage);

/* Call it once the first record has been read, as only then is a pipe's note known. */
enum admission coverage_admit(struct coverage *coverage, const struct inputs *inputs, struct failures *failures);

/*
 * Completes `file`, checks it against the recording's note, narrows it to `selected` unless that is NULL, and adds it
 * to `total`. With has_stopped, the rest of the input was left unread on purpose.
 */
void coverage_end_input(struct coverage *coverage, const struct inputs *inputs, const struct read_stats *selected,
			bool has_stopped, struct failures *failures);

/* Once, after the last input. If warns_of_extent, it also warns when the inputs are only part of a run. */
void coverage_finish(struct coverage *coverage, bool warns_of_extent, struct printer *printer);

/* From the first sample in `total` to the last. */
uint64_t coverage_length_ns(const struct coverage *coverage);

#endif
