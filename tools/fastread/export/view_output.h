/*
 * view_output.h - where `export` and `flame` write: standard output, or a file that gets its name once it is complete.
 */
#ifndef FASTREAD_EXPORT_VIEW_OUTPUT_H
#define FASTREAD_EXPORT_VIEW_OUTPUT_H

#include "fastread/cli/printer.h"
#include "fastread/cli/read_options.h"
#include "fastread/files/output_file.h"
#include "profile/export/gzip.h"
#include "profile/output.h"

/* It must not move. */
struct view_output {
	struct profile_output sink; /* for the format */

	struct printer *printer;
	struct output_file file; /* without a path for standard output */
	bool is_compressed;
	struct gzip gzip;
	struct buf plain, compressed;
	int code; /* of the first failure */
};

static inline bool is_for_stdout(const struct read_options *options)
{
	return !options->output || strcmp(options->output, "-") == 0;
}

/* Errors go to the printer, and name the action. Whichever it returns, view_output_close() must follow. */
bool view_output_open(struct view_output *output, const struct read_options *options, const char *action,
		      bool is_compressed, struct printer *printer);

/* Writes the rest, and names the file. Returns whether there is one now. */
bool view_output_finish(struct view_output *output);

void view_output_close(struct view_output *output);

#endif
