/*
 * flags.h - the one-bit fields of an attr that are newer than the kernel headers that fastrec may be built with.
 */
#ifndef FASTREC_CORE_EVENT_KERNEL_FLAGS_H
#define FASTREC_CORE_EVENT_KERNEL_FLAGS_H

#include "io/format/record.h"

#include <endian.h>
#include <stddef.h>

/* The bit fields fill the word after read_format, from whichever end comes first in memory. */
#define ATTR_FLAGS_OFFSET (offsetof(struct perf_event_attr, read_format) + sizeof(uint64_t))
#define ATTR_FLAG(position) (UINT64_C(1) << (BYTE_ORDER == LITTLE_ENDIAN ? (position) : 63 - (position)))

#define ATTR_DEFER_CALLCHAIN ATTR_FLAG(38)
#define ATTR_DEFER_OUTPUT ATTR_FLAG(39)

static inline uint64_t attr_flags(const struct perf_event_attr *attr)
{
	return load_u64((const uint8_t *)attr + ATTR_FLAGS_OFFSET);
}

static inline void attr_add_flags(struct perf_event_attr *attr, uint64_t flags)
{
	store_u64((uint8_t *)attr + ATTR_FLAGS_OFFSET, attr_flags(attr) | flags);
}

static inline void attr_drop_flags(struct perf_event_attr *attr, uint64_t flags)
{
	store_u64((uint8_t *)attr + ATTR_FLAGS_OFFSET, attr_flags(attr) & ~flags);
}

#endif
