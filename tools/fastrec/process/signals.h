/*
 * signals.h - INT, TERM, HUP, USR2 and CHLD, which stay blocked for the whole run and are read from a descriptor.
 */
#ifndef FASTREC_TOOL_SIGNALS_H
#define FASTREC_TOOL_SIGNALS_H

#include "base/error.h"

#include <signal.h>
#include <stdbool.h>

struct caught_signal {
	int number;
	bool from_terminal; /* and so went to the whole foreground group */
};

/* Blocks them, unless that was done before main(). Returns the mask that the process was started with. */
const sigset_t *signals_block(void);

/* Returns a descriptor that polls as readable while a signal waits, or a negative errno. */
int signals_open(struct error *err);

/* Returns false if no signal waits. */
bool signals_take(int fd, struct caught_signal *caught);

/* An INT, TERM or HUP that waits to be taken, or 0. */
int signals_pending_stop(void);

/* Kills this process with the signal, leaving no core file. It returns only in a container's first process. */
void signals_die_of(int number);

#endif
