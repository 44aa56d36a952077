/*
 * Every atomic access here is sequentially consistent, with the other accesses to the same field as its partners. A
 * store to a mark hands over the batch's fields, and a waker that stores a mark and then loads `watching` or `urgent`
 * cannot miss a thread that stores one of those and then loads the mark.
 */
#include "io/write/batch_queue.h"

#include "base/container/arena.h"
#include "base/time/clock.h"

#include <errno.h>
#include <stdlib.h>

#define PAGE_BYTES (4 * KIB)
#define WORTH_WRITING_BYTES (256 * KIB)

struct slot {
	struct batch batch;
	_Atomic uint64_t encoded_mark; /* one more than the number of the last batch that was encoded here */
};

struct batch_queue {
	uint8_t *memory;
	size_t memory_bytes, count;
	struct doorbell *merger_bell;
	struct doorbell work_bell, write_bell;
	_Atomic uint64_t submitted, claimed, written;
	_Atomic uint64_t urgent; /* batches before this number are to be written at once */
	_Atomic bool watching, closed, abandoned;
	struct slot slots[];
};

static size_t references_bytes(size_t batch_bytes)
{
	return align_up(batch_bytes / BATCH_BYTES_PER_RECORD * sizeof(void *), PAGE_BYTES);
}

size_t batch_memory_bytes(size_t batch_bytes)
{
	return references_bytes(batch_bytes) + 2 * batch_bytes + PAGE_BYTES;
}

int batch_queue_create(struct batch_queue **out, size_t count, size_t batch_bytes, struct doorbell *merger_bell)
{
	struct batch_queue *queue = calloc(1, sizeof(*queue) + count * sizeof(queue->slots[0]));

	if (!queue)
		return -ENOMEM;
	queue->count = count;
	queue->merger_bell = merger_bell;
	queue->memory_bytes = count * batch_memory_bytes(batch_bytes);
	queue->memory = arena_reserve(queue->memory_bytes);
	if (!queue->memory) {
		free(queue);
		return -ENOMEM;
	}
	for (size_t i = 0; i < count; i++) {
		uint8_t *start = queue->memory + i * batch_memory_bytes(batch_bytes);
		uint8_t *copies = start + references_bytes(batch_bytes);

		queue->slots[i].batch =
			(struct batch){ .records = (void *)start, .copies = copies, .encoded = copies + batch_bytes };
	}
	*out = queue;
	return 0;
}

void batch_queue_destroy(struct batch_queue *queue)
{
	if (queue)
		arena_release(queue->memory, queue->memory_bytes);
	free(queue);
}

struct batch *batch_queue_at(struct batch_queue *queue, uint64_t number)
{
	return &queue->slots[number % queue->count].batch;
}

bool batch_queue_is_encoded(struct batch_queue *queue, uint64_t number)
{
	return atomic_load(&queue->slots[number % queue->count].encoded_mark) == number + 1;
}

uint64_t batch_queue_written(struct batch_queue *queue)
{
	return atomic_load(&queue->written);
}

void batch_queue_submit(struct batch_queue *queue)
{
	const uint64_t number = atomic_load(&queue->submitted);
	const struct batch *batch = batch_queue_at(queue, number);

	/* Half of the queue is left for the merger to go on with while the other half is written. */
	if (batch->step != STEP_CONTINUE || number + 1 >= atomic_load(&queue->urgent) + queue->count / 2)
		atomic_store(&queue->urgent, number + 1);
	atomic_store(&queue->submitted, number + 1);
	doorbell_ring(&queue->work_bell);
}

void batch_queue_close(struct batch_queue *queue)
{
	atomic_store(&queue->closed, true);
	doorbell_ring(&queue->work_bell);
	doorbell_ring(&queue->write_bell);
}

void batch_queue_watch(struct batch_queue *queue, bool watching)
{
	atomic_store(&queue->watching, watching);
}

void batch_queue_trim(struct batch_queue *queue)
{
	arena_discard(queue->memory, queue->memory_bytes);
}

bool batch_queue_claim(struct batch_queue *queue, uint64_t *number)
{
	for (;;) {
		const uint32_t ticket = doorbell_ticket(&queue->work_bell);
		const bool closed = atomic_load(&queue->closed);

		*number = atomic_load(&queue->claimed);
		if (*number < atomic_load(&queue->submitted)) {
			if (atomic_compare_exchange_strong(&queue->claimed, number, *number + 1))
				return true;
		} else if (closed) {
			doorbell_ring(&queue->work_bell); /* for the next worker */
			return false;
		} else {
			doorbell_wait(&queue->work_bell, ticket, TIME_NEVER);
		}
	}
}

static void tell_merger(struct batch_queue *queue)
{
	if (atomic_load(&queue->watching))
		doorbell_ring(queue->merger_bell);
}

void batch_queue_mark_encoded(struct batch_queue *queue, uint64_t number)
{
	const bool is_large = batch_queue_at(queue, number)->encoded_bytes >= WORTH_WRITING_BYTES;

	atomic_store(&queue->slots[number % queue->count].encoded_mark, number + 1);
	tell_merger(queue);
	if (is_large || number < atomic_load(&queue->urgent) || atomic_load(&queue->closed))
		doorbell_ring(&queue->write_bell);
}

size_t batch_queue_await_encoded(struct batch_queue *queue)
{
	const uint64_t first = batch_queue_written(queue);

	for (;;) {
		const uint32_t ticket = doorbell_ticket(&queue->write_bell);
		const bool is_over = atomic_load(&queue->closed) && first == atomic_load(&queue->submitted);
		size_t count = 0;

		while (count < queue->count && batch_queue_is_encoded(queue, first + count))
			count++;
		if (count || is_over)
			return count;
		doorbell_wait(&queue->write_bell, ticket, TIME_NEVER);
	}
}

void batch_queue_mark_written(struct batch_queue *queue, size_t count)
{
	atomic_fetch_add(&queue->written, count);
	tell_merger(queue);
}

void batch_queue_abandon(struct batch_queue *queue)
{
	atomic_store(&queue->abandoned, true);
	doorbell_ring(queue->merger_bell);
}

bool batch_queue_is_abandoned(struct batch_queue *queue)
{
	return atomic_load(&queue->abandoned);
}
