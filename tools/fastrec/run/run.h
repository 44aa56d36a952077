/*
 * run.h - one run of the recorder, with all that surrounds it: the command, signals, control, hooks and reports.
 */
#ifndef FASTREC_TOOL_RUN_H
#define FASTREC_TOOL_RUN_H

#include "fastrec/options/options.h"
#include "fastrec/process/child_state.h"
#include "fastrec/report/console.h"
#include "fastrec/run/outcome.h"

/*
 * Records as resolved options say. Returns a negative errno if the recording cannot start; later failures it reports
 * itself, and they show in *outcome. No child is left when it returns.
 */
int run_recording(struct options *options, const struct child_state *child_state, struct console *console,
		  struct outcome *outcome, struct error *err);

#endif
