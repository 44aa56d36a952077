/*
 * criterion.h - one filter, such as --comm: the values that it asks for, and those that it has met.
 *
 * Each value is compared with the list only once. After that it costs one look-up.
 */
#ifndef FASTREAD_INPUT_CRITERION_H
#define FASTREAD_INPUT_CRITERION_H

#include "base/container/dictionary.h"
#include "fastread/cli/printer.h"
#include "fastread/cli/read_options.h"

/* The values of the first three are a uint32_t, and those of the rest are text. */
enum criterion_kind {
	CRITERION_PID,
	CRITERION_TID,
	CRITERION_CPU,
	CRITERION_COMM,
	CRITERION_CGROUP,
	CRITERION_EVENT,
	CRITERION_KINDS,
};

struct criterion {
	enum criterion_kind kind;
	bool is_set;
	struct buf items;
	struct dictionary texts;  /* of the items */
	struct dictionary values; /* `samples` is how often each was counted, and `period` its verdict */
	struct entry *last;
};

/* The words are lists with commas. Returns 0 or a negative errno; either way, criterion_free() must follow. */
int criterion_parse(struct criterion *criterion, enum criterion_kind kind, struct words words, struct error *err);
void criterion_free(struct criterion *criterion); /* Zeroed memory is fine. */

/* Whether the value is asked for. It is counted `count` times. Memory that runs out shows in values.failed. */
bool criterion_takes(struct criterion *criterion, const void *value, size_t size, uint64_t count);

/* If some items fit no counted value, appends a message that names them and the commonest values. Returns how many. */
size_t criterion_describe_misses(struct criterion *criterion, struct buf *out);

#endif
