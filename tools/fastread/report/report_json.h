/*
 * report_json.h - `fastread report --json`: the counts of the inputs, the unresolved DSOs and the rows.
 */
#ifndef FASTREAD_REPORT_REPORT_JSON_H
#define FASTREAD_REPORT_REPORT_JSON_H

#include "fastread/cli/printer.h"
#include "fastread/input/tally.h"
#include "profile/rows.h"

/* `dsos` is from samples_unresolved_dsos(). */
void report_json_write(const struct profile *profile, const struct rows *rows, const struct dso *const *dsos,
		       const struct tally *total, struct printer *printer);

#endif
