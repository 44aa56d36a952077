/*
 * map_description.h - one form for the three types of record that map a range of addresses.
 */
#ifndef FASTREC_TASK_MAP_DESCRIPTION_H
#define FASTREC_TASK_MAP_DESCRIPTION_H

#include "io/format/record.h"

struct map_description {
	uint64_t start, end, file_offset;
	union mapped_file_id file;
	uint32_t protection, flags; /* of a KSYMBOL: 0, and its type */
	uint16_t record_type, misc;
	const char *path;
};

/* Reads an MMAP, MMAP2 or KSYMBOL. Returns false for other, malformed or empty ones. out->path is in the record. */
bool map_describe(const struct perf_event_header *record, struct map_description *out);

#endif
