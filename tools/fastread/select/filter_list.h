/*
 * filter_list.h - one filter, such as --comm: the values that it asks for, and those that it has met.
 *
 * Each value is compared with the list only once. After that it costs one look-up.
 */
#ifndef FASTREAD_SELECT_FILTER_LIST_H
#define FASTREAD_SELECT_FILTER_LIST_H

#include "base/container/dictionary.h"
#include "fastread/cli/printer.h"
#include "fastread/cli/read_options.h"

/* The values of the first three are a uint32_t, and those of the rest are text. */
enum filter_kind {
	FILTER_PID,
	FILTER_TID,
	FILTER_CPU,
	FILTER_COMM,
	FILTER_CGROUP,
	FILTER_EVENT,
	FILTER_KINDS,
};

struct filter_list {
	enum filter_kind kind;
	bool is_set;
	struct buf items;
	struct dictionary texts;  /* of the items */
	struct dictionary values; /* `samples` is how often each was counted, and `period` its verdict */
	struct dictionary_entry *last;
};

/* The words are lists with commas. Returns 0 or a negative errno; either way, filter_list_free() must follow. */
int filter_list_parse(struct filter_list *list, enum filter_kind kind, struct words words, struct error *err);
void filter_list_free(struct filter_list *list); /* Zeroed memory is fine. */

/* Whether the value is asked for. It is counted `count` times. Memory that runs out shows in values.failed. */
bool filter_list_takes(struct filter_list *list, const void *value, size_t size, uint64_t count);

/* If some items fit no counted value, appends a message that names them and the commonest values. Returns how many. */
size_t filter_list_describe_misses(struct filter_list *list, struct buf *out);

#endif
