/*
 * leftover.h - tells whether the file at the output's name is the live file of a recorder that was killed.
 *
 * Such a file gets a stamp. Any other becomes NAME.old, as with perf, and so is overwritten by the run after next.
 */
#ifndef FASTREC_TOOL_LEFTOVER_H
#define FASTREC_TOOL_LEFTOVER_H

#include "io/write/path/series.h"

struct leftover {
	bool found;
	bool had_hook;	  /* its recorder had --on-file */
	uint64_t time_ns; /* on CLOCK_REALTIME: just after its last write */
	uint64_t samples;
};

/* The series is locked. If this run rotates, any unfinished file of fastrec's counts; else only a rotating run's. */
int leftover_find(const struct series *series, bool rotating, struct leftover *leftover, struct error *err);

#endif
