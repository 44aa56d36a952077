#include "io/write/slots.h"

#include "base/arena.h"

#include <errno.h>

#define MARKER_ROOM_BYTES (4 * KIB)

int slots_init(struct slots *slots, size_t count, size_t chunk_bytes)
{
	const size_t buffer_bytes = align_up(chunk_bytes + MARKER_ROOM_BYTES, 4 * KIB);

	slots->memory_bytes = (2 * count + 1) * buffer_bytes;
	slots->memory = arena_reserve(slots->memory_bytes);
	if (!slots->memory)
		return -ENOMEM;
	for (size_t i = count; i-- > 0;) {
		slots->buffers[slots->buffer_count++] = slots->memory + i * buffer_bytes;
		slots->all[i].packed = slots->memory + (count + i) * buffer_bytes;
		slots->spare[slots->spare_count++] = &slots->all[i];
	}
	slots->scrap = slots->memory + 2 * count * buffer_bytes;
	return 0;
}

void slots_free(struct slots *slots)
{
	arena_release(slots->memory, slots->memory_bytes);
}

struct slot *slots_take(struct slots *slots)
{
	struct slot *slot = slots->spare[--slots->spare_count];

	*slot = (struct slot){ .chunk.bytes = slots->buffers[--slots->buffer_count], .packed = slot->packed };
	return slot;
}

static void free_buffer(struct slots *slots, struct slot *slot)
{
	if (slot->chunk.bytes)
		slots->buffers[slots->buffer_count++] = slot->chunk.bytes;
	slot->chunk.bytes = NULL;
}

void slots_mark_ready(struct slots *slots, struct slot *slot)
{
	slot->ready = true;
	if (slot->piece.bytes == slot->packed)
		free_buffer(slots, slot);
}

void slots_give_back(struct slots *slots, struct slot *slot)
{
	free_buffer(slots, slot);
	slots->spare[slots->spare_count++] = slot;
}
