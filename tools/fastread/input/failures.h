/*
 * failures.h - the errors that a command meets while it reads. Damage ends one input; other failures end them all.
 */
#ifndef FASTREAD_INPUT_FAILURES_H
#define FASTREAD_INPUT_FAILURES_H

#include "fastread/cli/printer.h"

/* Set the first field and zero the rest. */
struct failures {
	struct printer *printer;
	struct error first;    /* its code is 0 if there was none */
	bool in_current_input; /* reset when the next input is opened */
	bool is_fatal;	       /* nothing more is read, and further errors are not printed */
};

/* An error of the current input's. It is fatal only if it is -ENOMEM. */
void failures_add(struct failures *failures, const struct error *err);
void failures_add_fatal(struct failures *failures, const struct error *err);
void failures_no_memory(struct failures *failures);

#endif
