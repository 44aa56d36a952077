/*
 * report_json.h - `fastread report --json`: the counts of the inputs, the unresolved DSOs and the rows.
 */
#ifndef FASTREAD_REPORT_REPORT_JSON_H
#define FASTREAD_REPORT_REPORT_JSON_H

#include "fastread/cli/printer.h"
#include "fastread/input/tally.h"
#include "profile/rows.h"

/* `rows` is from rows_sorted(), and `dsos` from profile_unresolved_dsos(). */
void report_json_write(const struct profile *profile, struct entry *const *rows, const struct dso *const *dsos,
		       const struct tally *total, struct printer *printer);

#endif
