/*
 * map_source.h - what one record said of a mapping, apart from its range.
 *
 * The pieces of a split mapping share it, and so do the versions of a set. Only `references` and `use` change.
 */
#ifndef FASTREC_TASK_STATE_MAP_SOURCE_H
#define FASTREC_TASK_STATE_MAP_SOURCE_H

#include "task/task_mapping.h"

#include <stdlib.h>

struct map_piece {
	uint64_t start, end, file_offset;
	struct map_source *source;
};

struct map_source {
	uint64_t added_ns;
	/* Of anonymous memory: the file's code that lay there. It holds its source, which may be NULL. */
	struct map_piece covered;
	union mapped_file_id file;
	void *attachment;
	uint32_t references;
	uint32_t protection, flags;
	uint16_t record_type, misc;
	_Atomic uint8_t use; /* an enum map_use */
	bool is_file;
	char path[];
};

static inline size_t map_source_bytes(const struct map_source *source)
{
	return sizeof(*source) + strlen(source->path) + 1;
}

/* Returns the bytes that this freed. */
static inline size_t map_source_release(struct map_source *source, const struct attachment_hooks *hooks)
{
	size_t bytes = 0;

	while (source && !--source->references) {
		struct map_source *covered = source->covered.source;

		bytes += map_source_bytes(source);
		if (source->attachment)
			hooks->release(hooks->context, source->attachment);
		free(source);
		source = covered;
	}
	return bytes;
}

#endif
