/*
 * pprof_file.h - a whole profile as one pprof message, with two columns for each event: its samples and its period.
 */
#ifndef FASTREC_PROFILE_EXPORT_PPROF_FILE_H
#define FASTREC_PROFILE_EXPORT_PPROF_FILE_H

#include "profile/output.h"
#include "profile/profile.h"

#define PPROF_FILE_DETAILS                                                                             \
	(DETAIL_SYMBOL | DETAIL_DSO | DETAIL_LINE | DETAIL_ADDRESS | DETAIL_INLINED | DETAIL_CALLERS | \
	 DETAIL_COMMAND | DETAIL_PID | DETAIL_TID | DETAIL_CGROUP)

/* Every sample has a value in every column. */
#define PPROF_FILE_MAX_EVENTS 1024

/* The profile has samples. Returns 0, -ENOMEM, or -E2BIG before any output if too many events have some. */
int pprof_file_write(const struct profile *profile, const struct profile_output *output);

#endif
