/*
 * tracing_data.h - finds the tracepoints' format files in FEATURE_TRACING_DATA.
 */
#ifndef FASTREAD_INPUT_TRACING_DATA_H
#define FASTREAD_INPUT_TRACING_DATA_H

#include "base/container/dictionary.h"
#include "io/read/data_info.h"

#define TRACING_MAX_FORMAT_BYTES (64 * KIB) /* a longer format counts as absent */
#define TRACING_MAX_STRINGS_BYTES (4 * MIB) /* and so do longer printk_formats */

/* Pointers lead into the feature. */
struct tracepoint_format {
	uint64_t id;
	const char *system;
	char name[128];
	const char *text; /* not terminated */
	size_t size;
	const char *strings; /* the kernel's printk_formats, not terminated */
	size_t strings_size;
	bool big_endian;
	uint8_t long_size;
};

/* An index of one input's formats, which is built when it is first needed. Zeroed memory is ready for use. */
struct tracing_data {
	bool is_built;
	bool failed;			 /* memory ran out */
	struct tracepoint_format common; /* the fields that are the same in all */
	struct buf places;
	struct map64 by_id;	    /* offsets in `places` */
	struct dictionary recorded; /* system and name of each tracepoint that is an event of the input */
	uint32_t event_count;	    /* that `recorded` covers */
};

/* Leaves it ready for another input. */
void tracing_data_free(struct tracing_data *data);

/* Returns false if the input has no format for that tracepoint. */
bool tracing_data_find(struct tracing_data *data, const struct data_info *info, uint64_t id,
		       struct tracepoint_format *out);

/* Whether the tracepoint has a format and is one of the input's events. */
bool tracing_data_is_recorded(struct tracing_data *data, const struct data_info *info, const char *system,
			      const char *name);

#endif
