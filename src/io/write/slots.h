/*
 * slots.h - the writer's memory: a slot for each chunk on its way, with a buffer for its records and one for its
 * frames.
 *
 * What was freed last is used next. So few buffers are ever touched, and the one being filled is likely in the cache.
 * Threads: one at a time.
 */
#ifndef FASTREC_IO_WRITE_SLOTS_H
#define FASTREC_IO_WRITE_SLOTS_H

#include "io/write/writer.h"

/* Each buffer has room for a chunk, and for round markers after it. */
struct slot {
	struct chunk chunk; /* first, so that a chunk is its slot */
	uint8_t *packed;
	struct piece piece; /* what to write, once `ready` */
	bool ready;
	uint64_t file; /* counts the files finished before it */
};

/* Callers may read `spare_count`, and write to `scrap`, a buffer that belongs to no slot. */
struct slots {
	size_t spare_count;
	uint8_t *scrap;

	uint8_t *memory;
	size_t memory_bytes;
	struct slot all[WRITER_MAX_CHUNKS];
	struct slot *spare[WRITER_MAX_CHUNKS];
	uint8_t *buffers[WRITER_MAX_CHUNKS]; /* for records */
	size_t buffer_count;
};

/* Takes zeroed memory, which slots_free() does too. Returns 0 or -ENOMEM. */
int slots_init(struct slots *slots, size_t count, size_t chunk_bytes);
void slots_free(struct slots *slots);

/* There must be one to spare. Its chunk is empty. */
struct slot *slots_take(struct slots *slots);

/* The slot's piece is set. If that is in `packed`, the chunk's bytes are taken back at once. */
void slots_mark_ready(struct slots *slots, struct slot *slot);

void slots_give_back(struct slots *slots, struct slot *slot);

#endif
