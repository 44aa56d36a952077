/*
 * sort_keys.h - what a profile's rows are grouped by.
 */
#ifndef FASTREC_PROFILE_SORT_KEYS_H
#define FASTREC_PROFILE_SORT_KEYS_H

#include "base/error.h"

#include <stdbool.h>

enum sort_key {
	SORT_COMM,
	SORT_PID,
	SORT_TID,
	SORT_CPU,
	SORT_CGROUP,
	SORT_DSO,
	SORT_SYM,
	SORT_SRCLINE,
	SORT_KEY_COUNT,
};

struct sort_keys {
	enum sort_key list[SORT_KEY_COUNT];
	size_t count;
	bool has[SORT_KEY_COUNT];
};

/* Parses text such as "comm,sym". Returns 0 or -EINVAL. */
int sort_keys_parse(struct sort_keys *out, const char *text, struct error *err);

#endif
