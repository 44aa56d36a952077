/*
 * outcome.h - how the process ends, by perf record's rules.
 */
#ifndef FASTREC_TOOL_OUTCOME_H
#define FASTREC_TOOL_OUTCOME_H

#include "fastrec/process/signals.h"

struct outcome {
	int status; /* as a shell would show it */
	int signal; /* to die of, or 0 */
};

/* What happened in a run that did not fail. */
struct ending {
	struct caught_signal stop; /* the signal that stopped it; number is 0 if none did */
	bool targets_gone;	   /* they ended it, so a command was only there to set a time limit */
	int wait_status;	   /* the command's; 0 without one */
};

struct outcome outcome_of_error(const struct error *err);
struct outcome outcome_of_ending(const struct ending *ending);

#endif
