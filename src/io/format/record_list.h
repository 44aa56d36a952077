/*
 * record_list.h - records that lie anywhere, in the order that they are to be written. Each is a multiple of 8 bytes.
 */
#ifndef FASTREC_IO_FORMAT_RECORD_LIST_H
#define FASTREC_IO_FORMAT_RECORD_LIST_H

#include "base/arch.h"
#include "io/format/record.h"

#define RECORD_LIST_AHEAD 8

struct record_list {
	const struct perf_event_header *const *records;
	size_t count, bytes;
};

/* For a walk in order. The records were written on other CPUs, so it asks for a later one meanwhile. */
static ALWAYS_INLINE const struct perf_event_header *record_list_at(struct record_list list, size_t index)
{
	if (LIKELY(index + RECORD_LIST_AHEAD < list.count))
		prefetch_record(list.records[index + RECORD_LIST_AHEAD]);
	return list.records[index];
}

static inline void record_list_gather(struct record_list list, uint8_t *to)
{
	for (size_t i = 0; i < list.count; i++)
		to = mempcpy(to, record_list_at(list, i), list.records[i]->size);
}

#endif
