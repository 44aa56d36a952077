/*
 * header.h - what a file says about its recording, apart from the records: the events and the machine.
 */
#ifndef FASTREC_IO_WRITE_HEADER_H
#define FASTREC_IO_WRITE_HEADER_H

#include "base/error.h"
#include "io/format/features.h"

#include <time.h>

struct header_event {
	const char *name;
	const struct perf_event_attr *attr;
	const uint64_t *ids;
	size_t id_count;
	const char *group_name; /* on the leader of a group; else NULL */
	uint32_t group_size;	/* the leader included */
};

struct header_info {
	const struct header_event *events;
	size_t event_count;
	const struct buf *tracing_data;	 /* NULL or empty if there is no tracepoint */
	const char *const *command_line; /* ends with NULL */
};

/* Adds the features that are the same in every file of a run. */
void header_add_features(const struct header_info *info, struct features *features);

/* Adds the features that tie the records' clock, now at clock_ns, to the wall clock; unless it is the kernel's own. */
void header_add_clock(const struct perf_event_attr *attr, uint64_t clock_ns, struct features *features);

/* Appends the ids and attrs that follow a file's header, and sets the header's fields for them. */
void header_write_attrs(const struct header_info *info, struct file_header *header, struct buf *out);

/*
 * Appends all that comes before the first record in the pipe layout. perf stops at a feature that is newer than itself
 * there, so the newest ones are left out unless they serve these events.
 */
int header_write_pipe_start(const struct header_info *info, const struct features *features, struct buf *out,
			    struct error *err);

#endif
