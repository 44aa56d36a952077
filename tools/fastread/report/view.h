/*
 * view.h - what the command line and the terminal ask of a table, in `report` and `diff` alike.
 */
#ifndef FASTREAD_REPORT_VIEW_H
#define FASTREAD_REPORT_VIEW_H

#include "fastread/cli/printer.h"
#include "fastread/cli/read_options.h"
#include "profile/rows.h"
#include "profile/screen.h"

struct view {
	struct grouping grouping;
	struct screen screen;
};

/* `keys` apply without --sort. Returns false after giving the printer an error in the command line. */
bool view_init(struct view *out, const struct read_options *options, const char *keys, struct printer *printer);

/* For a view of callers: warns if an event has no call graphs. */
void view_warn_of_flat_events(const struct profile *profile, struct printer *printer);

/* Warns if rows go by cgroup, and no sample has one. */
void view_warn_of_unknown_cgroups(const struct profile *profile, struct printer *printer);

#define CALL_GRAPH_REMEDY "record with -g, or with --call-graph dwarf for code without frame pointers"

#endif
