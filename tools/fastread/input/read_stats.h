/*
 * read_stats.h - counts records, disorder and loss, in the order of the file. Zeroed memory has counted nothing.
 */
#ifndef FASTREAD_INPUT_READ_STATS_H
#define FASTREAD_INPUT_READ_STATS_H

#include "common/json.h"
#include "fastread/cli/printer.h"
#include "io/read/data_reader.h"

#define LOST_SAMPLES_BY_FILTER (1U << 15) /* in misc: perf's BPF filter dropped them, as it was asked to */

struct read_stats {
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

void read_stats_record(struct read_stats *stats, const struct data_record *record);
void read_stats_sample(struct read_stats *stats, uint64_t time_ns); /* Only the counts and times of samples. */

/* Completes one file's counts with what only its note can say. */
void read_stats_finish_file(struct read_stats *file, const struct data_info *info, bool is_damaged);

/* Then leaves only the selected samples and losses. The last argument is the file's lost_samples before that call. */
void read_stats_narrow(struct read_stats *file, const struct read_stats *selected, uint64_t recorded_lost_samples);

void read_stats_add(struct read_stats *sum, const struct read_stats *file);

/* Whether the kernel or the recorder dropped records. */
bool read_stats_has_loss(const struct read_stats *stats);

/* Whether files are missing, cut or repeated, or samples expired. */
bool read_stats_has_holes(const struct read_stats *stats);

/* Appends a phrase such as "12 samples, 3 of them shed by the recorder". There must be loss. */
void read_stats_describe_loss(const struct read_stats *stats, struct buf *out);

/* Appends that and all else that is lacking, as in "12 samples; 1 file of the run", or "nothing". */
void read_stats_describe_lack(const struct read_stats *stats, struct buf *out);

/* If the inputs are not all of their runs, appends a phrase between the two texts that says which end they lack. */
void read_stats_describe_extent(const struct read_stats *stats, const char *before, const char *after, struct buf *out);

/* Adds a member for each count to an open object. */
void read_stats_write_json(const struct read_stats *stats, struct json *json);

/* For a format that has no place for them: warns of losses and of throttling, if there were any. */
void read_stats_warn_of_loss(const struct read_stats *stats, struct printer *printer);

#endif
