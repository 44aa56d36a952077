/*
 * preface.h - the lines above a report's table, each of which starts with '#'.
 */
#ifndef FASTREAD_REPORT_PREFACE_H
#define FASTREAD_REPORT_PREFACE_H

#include "fastread/input/tally.h"
#include "profile/profile.h"

void preface_write_counts(const struct tally *total, struct buf *out);

/* `dsos` is from samples_unresolved_dsos(). */
void preface_write_unresolved(const struct profile *profile, const struct dso *const *dsos, struct buf *out);

#endif
