/*
 * warnings.h - tells the user why something is not in the store: once for each cause, and after that only on request.
 */
#ifndef FASTREC_SYMBOL_STORE_WARNINGS_H
#define FASTREC_SYMBOL_STORE_WARNINGS_H

#include "base/error.h"

#include <stdbool.h>

/* The owner fills in the first group of fields, and zeroes the rest. */
struct store_warnings {
	struct notifier notifier;
	const char *dir;
	bool is_in_home;
	uint64_t share_bytes;

	uint32_t given; /* a bit for each cause */
};

/* `code` is as in items.h, or -EAGAIN if the queue was full. `what` was not kept. */
void store_warn(struct store_warnings *warnings, int code, const char *what);

#endif
