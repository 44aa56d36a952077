/*
 * export_output.h - where `export` writes: standard output, or a file that gets its name once it is complete.
 */
#ifndef FASTREAD_EXPORT_EXPORT_OUTPUT_H
#define FASTREAD_EXPORT_EXPORT_OUTPUT_H

#include "fastread/cli/printer.h"
#include "fastread/cli/read_options.h"
#include "fastread/files/output_file.h"
#include "profile/export/gzip.h"
#include "profile/output.h"

/* It must not move. */
struct export_output {
	struct profile_output sink; /* for the format */

	struct printer *printer;
	struct output_file file; /* without a path for standard output */
	bool is_compressed;
	struct gzip gzip;
	struct buf plain, compressed;
	int code; /* of the first failure */
};

static inline bool exports_to_stdout(const struct read_options *options)
{
	return !options->output || strcmp(options->output, "-") == 0;
}

/* Errors go to the printer. Whichever it returns, export_output_close() must follow. */
bool export_output_open(struct export_output *output, const struct read_options *options, bool is_compressed,
			struct printer *printer);

/* Writes the rest, and names the file. */
void export_output_finish(struct export_output *output);

void export_output_close(struct export_output *output);

#endif
