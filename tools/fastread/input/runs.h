/*
 * runs.h - which files of which of fastrec's runs the inputs are, by their notes. Zeroed memory knows of none.
 *
 * Inputs may come in any order, and from several runs.
 */
#ifndef FASTREAD_INPUT_RUNS_H
#define FASTREAD_INPUT_RUNS_H

#include "fastread/cli/printer.h"
#include "fastread/input/read_stats.h"

/* The files that one input stands for: one, unless it was unpacked from several. */
struct run_part {
	const char *name;
	uint64_t run_id;
	uint64_t first, last; /* their numbers in the run */
	uint64_t missing_files;
	uint64_t samples, first_ns;
	bool is_followed;	     /* the run is known to have a later file */
	bool hides_start, hides_end; /* see struct input_source */
};

struct runs {
	struct buf parts;
	void *tree;	    /* of copies of those, for tsearch() */
	struct map64 by_id; /* a set */
	bool failed;	    /* memory ran out */
};

void runs_free(struct runs *runs);

/* Fills *out from what is known of an input so far. Returns false if that does not place it in a run. */
bool runs_identify(const struct runs *runs, const char *name, const struct data_info *info, struct run_part *out);

/* An added part that has one of the same files, or NULL. */
const struct run_part *runs_find_overlap(const struct runs *runs, const struct run_part *part);

/* Whether the first part has all that the second has. */
bool run_part_holds(const struct run_part *whole, const struct run_part *part);

/* The part overlaps no other, and its name outlives `runs`. */
void runs_add(struct runs *runs, const struct run_part *part);

/* After the last input: warns of each gap between two of them, and counts the files that they leave out. */
void runs_finish(struct runs *runs, struct read_stats *total, struct printer *printer);

/* After runs_finish(): all parts as one. Returns false if there is none, or if they are of several runs. */
bool runs_join(const struct runs *runs, struct run_part *out);

#endif
