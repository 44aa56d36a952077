/*
 * resource_error.h - tells a want of descriptors or memory from a file that has gone or is hidden, and words it.
 *
 * A shortage is -EMFILE, -ENFILE or -ENOMEM. It says nothing about what was to be read, and it may pass.
 */
#ifndef FASTREC_BASE_SYSTEM_RESOURCE_ERROR_H
#define FASTREC_BASE_SYSTEM_RESOURCE_ERROR_H

#include "base/error.h"

#include <errno.h>
#include <stdbool.h>

static inline bool is_resource_error(int code)
{
	return code == -EMFILE || code == -ENFILE || code == -ENOMEM;
}

static inline int resource_error_or(int code, int otherwise)
{
	return is_resource_error(code) ? code : otherwise;
}

/* Fills in "cannot read WHAT: CAUSE; REMEDY", and returns the code. */
int resource_error_set(struct error *err, int code, const char *what);

/* One reader's warning, which is given once. */
struct resource_warning {
	const struct notifier *notifier;
	bool given;
};

/* The same sentence, with the effect on the recording. Does nothing unless the code is a shortage. */
void resource_warn(struct resource_warning *warning, int code, const char *what, const char *effect);

#endif
