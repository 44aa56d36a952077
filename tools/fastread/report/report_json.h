/*
 * report_json.h - what `report --json` and `diff --json` print. `limit` is of the rows of each event.
 */
#ifndef FASTREAD_REPORT_REPORT_JSON_H
#define FASTREAD_REPORT_REPORT_JSON_H

#include "fastread/report/collector.h"
#include "profile/call_tree.h"
#include "profile/changes.h"

void report_json_write_rows(const struct collector *collector, const struct rows *rows, size_t limit);
void report_json_write_changes(const struct collector *collector, const struct changes *changes, size_t limit);

/* The trees have been pruned. */
void report_json_write_trees(const struct collector *collector, const struct call_tree *trees, size_t count);

#endif
