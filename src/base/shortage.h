/*
 * shortage.h - tells a want of descriptors or memory from a file that has gone or is hidden, and words it.
 *
 * A shortage is -EMFILE, -ENFILE or -ENOMEM. It says nothing about what was to be read, and it may pass.
 */
#ifndef FASTREC_BASE_SHORTAGE_H
#define FASTREC_BASE_SHORTAGE_H

#include "base/error.h"

#include <errno.h>
#include <stdbool.h>

static inline bool is_shortage(int code)
{
	return code == -EMFILE || code == -ENFILE || code == -ENOMEM;
}

static inline int shortage_or(int code, int otherwise)
{
	return is_shortage(code) ? code : otherwise;
}

/* Fills in "cannot read WHAT: CAUSE; REMEDY", and returns the code. */
int shortage_error(struct error *err, int code, const char *what);

/* One reader's warning, which is given once. */
struct shortage_warning {
	const struct notifier *notifier;
	bool given;
};

/* The same sentence, with the effect on the recording. Does nothing unless the code is a shortage. */
void shortage_warn(struct shortage_warning *warning, int code, const char *what, const char *effect);

#endif
