/*
 * A merger, several workers and a writer pass batches through a short queue. Each must come out once, in order, with
 * what its worker made of it; the sanitizer judges the hand-overs.
 */
#include "io/write/batch_queue.h"

#include "base/time/clock.h"

#include <stdio.h>

#define BATCHES 20000
#define QUEUE_LENGTH 5
#define WORKERS 3

static void *run_worker(void *queue)
{
	for (uint64_t number; batch_queue_claim(queue, &number);) {
		struct batch *batch = batch_queue_at(queue, number);

		store_u64(batch->encoded, 3 * batch->raw_bytes);
		batch->encoded_bytes = 8;
		batch_queue_mark_encoded(queue, number);
	}
	return NULL;
}

/* Returns the queue if all was right. */
static void *run_writer(void *queue)
{
	uint64_t next = 0, wrong = 0;

	for (size_t count; (count = batch_queue_await_encoded(queue)); batch_queue_mark_written(queue, count))
		for (size_t i = 0; i < count; i++, next++)
			wrong += load_u64(batch_queue_at(queue, next)->encoded) != 3 * next;
	return !wrong && next == BATCHES ? queue : NULL;
}

static void await_room(struct batch_queue *queue, struct doorbell *bell, uint64_t number)
{
	batch_queue_watch(queue, true);
	for (uint32_t ticket; ticket = doorbell_ticket(bell), number >= batch_queue_written(queue) + QUEUE_LENGTH;)
		doorbell_wait(bell, ticket, TIME_NEVER);
	batch_queue_watch(queue, false);
}

int main(void)
{
	static struct doorbell bell;
	struct batch_queue *queue;
	pthread_t workers[WORKERS], writer;
	void *verdict = NULL;

	if (batch_queue_create(&queue, QUEUE_LENGTH, BATCH_MIN_BYTES, &bell) < 0 ||
	    pthread_create(&writer, NULL, run_writer, queue))
		return 1;
	for (size_t i = 0; i < WORKERS; i++)
		if (pthread_create(&workers[i], NULL, run_worker, queue))
			return 1;
	for (uint64_t number = 0; number < BATCHES; number++) {
		await_room(queue, &bell, number);
		batch_queue_at(queue, number)->raw_bytes = number;
		batch_queue_at(queue, number)->step = number % 7 ? STEP_CONTINUE : STEP_CHECKPOINT;
		batch_queue_submit(queue);
	}
	batch_queue_close(queue);
	for (size_t i = 0; i < WORKERS; i++)
		pthread_join(workers[i], NULL);
	pthread_join(writer, &verdict);
	batch_queue_destroy(queue);
	if (!verdict)
		fputs("a batch was missing, altered or out of order\n", stderr);
	return !verdict;
}
