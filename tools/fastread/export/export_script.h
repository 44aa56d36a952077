/*
 * export_script.h - reads the selected samples one by one, and writes them as the text of `perf script`.
 */
#ifndef FASTREAD_EXPORT_EXPORT_SCRIPT_H
#define FASTREAD_EXPORT_EXPORT_SCRIPT_H

#include "fastread/cli/printer.h"
#include "fastread/cli/read_options.h"
#include "profile/output.h"

/* Returns whether there is a result, which may have no samples. Any error of the inputs has gone to the printer. */
bool export_script(const struct read_options *options, const struct profile_output *output, struct printer *printer,
		   uint64_t *samples);

#endif
