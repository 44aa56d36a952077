/*
 * input_list.h - the list of the recordings that are to be read: named ones, those in folders, and those in packs.
 */
#ifndef FASTREAD_INPUT_INPUT_LIST_H
#define FASTREAD_INPUT_INPUT_LIST_H

#include "fastread/input/outline.h"
#include "fastread/select/date_window.h"

#include <sys/types.h>

struct input_source {
	const char *name; /* for messages */
	const char *path; /* "-" is standard input. NULL for a member */
	struct pack *pack;
	struct pack_member *member;
	mode_t mode;
	uint64_t bytes;
	bool is_found; /* in a folder, so nobody has named it */
	bool is_held;  /* it may soon lose its name to the next file of its run, and so is kept open as `fd` */
	int fd;

	bool is_probed;
	struct outline outline;
	uint64_t changed_ns; /* with is_found */

	/* Set by input_list_link_runs(), and valid until the list changes. */
	struct input_source *previous, *next; /* its neighbours in its run, if they are in the list */
	uint64_t order_ns;		      /* when it begins, but never before an earlier file of its run */

	/* Set for a window. */
	bool is_skipped;
	bool hides_start, hides_end; /* the window needs nothing of what the run has before this file; after it */
};

/* Zeroed memory is an empty list. */
struct input_list {
	struct buf list;
	struct dictionary names;
};

void input_list_free(struct input_list *sources);

static inline size_t input_list_count(const struct input_list *sources)
{
	return sources->list.size / sizeof(struct input_source);
}

static inline struct input_source *input_list_at(const struct input_list *sources, size_t index)
{
	return (struct input_source *)(void *)sources->list.data + index;
}

/* Memory that runs out shows in list.failed. */
void input_list_insert(struct input_list *sources, size_t index, const struct input_source *source);

/* Removes those from `first` on that are is_skipped. */
void input_list_drop_skipped(struct input_list *sources, size_t first);

/* Fills in the outline, unless that is done or it is a pipe. See outline_of_reader() for finds_end. */
void input_source_probe(struct input_source *source, bool finds_end);

/*
 * For the sources from `first` on. Returns pointers to them, sorted by run and by place in it, for the caller to free;
 * NULL if out of memory.
 */
struct input_source **input_list_link_runs(struct input_list *sources, size_t first);

#endif
