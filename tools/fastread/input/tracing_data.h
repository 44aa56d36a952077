/*
 * tracing_data.h - finds the tracepoints' format files in FEATURE_TRACING_DATA.
 */
#ifndef FASTREAD_INPUT_TRACING_DATA_H
#define FASTREAD_INPUT_TRACING_DATA_H

#include "io/read/data_info.h"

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

/* Both return false if the recording has no format for that tracepoint. */
bool tracing_data_find(const struct data_info *info, uint64_t id, struct tracepoint_format *out);
bool tracing_data_find_named(const struct data_info *info, const char *system, const char *name,
			     struct tracepoint_format *out);

#endif
