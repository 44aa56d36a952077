/*
 * tally.h - counts records, disorder and loss, in the order in which they are stored. Zeroed memory is an empty tally.
 */
#ifndef FASTREAD_INPUT_TALLY_H
#define FASTREAD_INPUT_TALLY_H

#include "common/json.h"
#include "fastread/cli/printer.h"
#include "io/read/data_reader.h"

#define LOST_SAMPLES_BY_FILTER (1U << 15) /* in misc: perf's BPF filter dropped them, as it was asked to */

struct tally {
	uint64_t files, unfinished_files;
	uint64_t cut_files;	 /* that end early, or whose rest is lost to damage */
	uint64_t missing_files;	 /* of a run, between two that were read */
	uint64_t repeated_files; /* left unread, as an earlier input had the same records */
	uint64_t earlier_files;	 /* of a run, before the first that was read; normal after --switch-max-files */
	uint64_t continued_runs; /* that have files after the last that was read; normal while recording */
	uint64_t skipped_files;	 /* left unread, as they lie outside the window */
	uint64_t expired_samples;
	uint64_t unselected_samples; /* in the files that were read. They are not in `counts` */
	uint64_t records;
	struct record_counts counts; /* `late` is the records stored after a newer one */
	uint64_t lost_records;	     /* of any type, by LOST records: the same loss as in `counts`, so never add them */
	struct stack_counts stacks;  /* as the recorder left them */
	uint64_t first_late_offset;
	uint64_t oldest_ns, newest_ns;		  /* of all records that have a time */
	uint64_t first_sample_ns, last_sample_ns; /* of samples */
};

void tally_record(struct tally *tally, const struct data_record *record);
void tally_sample(struct tally *tally, uint64_t time_ns); /* Only the counts and times of samples. */

/* Completes one file's tally with what only its note can say. */
void tally_finish_file(struct tally *file, const struct data_info *info, bool is_damaged);

/* Then leaves only the selected samples and losses. The last argument is the file's lost_samples before that call. */
void tally_narrow(struct tally *file, const struct tally *selected, uint64_t recorded_lost_samples);

void tally_add(struct tally *sum, const struct tally *file);

/* Whether the kernel or the recorder dropped records. */
bool tally_has_loss(const struct tally *tally);

/* Whether files are missing, cut or repeated, or samples expired. */
bool tally_has_holes(const struct tally *tally);

/* Appends a phrase such as "12 samples, 3 of them shed by the recorder". There must be loss. */
void tally_describe_loss(const struct tally *tally, struct buf *out);

/* Appends that and all else that is lacking, as in "12 samples; 1 file of the run", or "nothing". */
void tally_describe_lack(const struct tally *tally, struct buf *out);

/* If the inputs are not all of their runs, appends a phrase between the two texts that says which end they lack. */
void tally_describe_extent(const struct tally *tally, const char *before, const char *after, struct buf *out);

/* Adds a member for each count to an open object. */
void tally_write_json(const struct tally *tally, struct json *json);

/* For a format that has no place for them: warns of losses and of throttling, if there were any. */
void tally_warn_of_loss(const struct tally *tally, struct printer *printer);

#endif
