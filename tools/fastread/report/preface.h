/*
 * preface.h - the lines above a table, each of which starts with '#', and the same facts as JSON.
 */
#ifndef FASTREAD_REPORT_PREFACE_H
#define FASTREAD_REPORT_PREFACE_H

#include "fastread/report/collector.h"
#include "profile/screen.h"

/* Both are for a report, and set out->failed if out of memory. The second adds members to an open object. */
void preface_write(const struct collector *collector, const struct screen *screen, struct buf *out);
void preface_write_json(const struct collector *collector, struct json *json);

/* The part of that which tells of samples without names. It is not wrapped. */
void preface_write_unresolved(const struct collector *collector, const struct screen *screen, struct buf *out);

/* The counts and dates of one side of a diff. */
void preface_write_side(const struct collector *collector, bool is_baseline, struct buf *out);
void preface_write_side_json(const struct collector *collector, bool is_baseline, struct json *json);

#endif
