#include "core/merge/workers.h"

#include "core/merge/unwinding.h"
#include "io/compress/packer.h"

#include <stdlib.h>

struct worker {
	struct workers *team;
	struct thread thread;
	struct packer *packer;	     /* NULL if nothing is compressed */
	struct unwinding *unwinding; /* or NULL */
	uint64_t hurried_batches;
};

struct workers {
	struct workers_config config;
	_Atomic bool hurry; /* relaxed on both sides: it guards no data */
	struct worker all[];
};

/* Tells readers that nothing older follows. They act one marker late, so a stream that pauses gets two. */
static void add_round_markers(struct batch *batch, bool stream)
{
	const struct perf_event_header marker = { .type = RECORD_FINISHED_ROUND, .size = sizeof(marker) };
	const size_t count = (batch->count ? 1U : 0U) + (stream && batch->step == STEP_CHECKPOINT);

	for (size_t i = 0; i < count; i++, batch->encoded_bytes += sizeof(marker))
		memcpy(batch->encoded + batch->encoded_bytes, &marker, sizeof(marker));
}

static void encode(struct worker *worker, struct batch *batch, bool hurry)
{
	const struct workers_config *config = &worker->team->config;
	const struct record_list records = { batch->records, batch->count, batch->raw_bytes - batch->dropped_bytes };
	const bool packs = worker->packer && !batch->plain && batch->count;

	worker->hurried_batches += packs && hurry && config->level > 1;
	batch->encoded_bytes =
		packs ? packer_pack(worker->packer, records, hurry ? 1 : config->level, batch->encoded) : 0;
	if (!batch->encoded_bytes) {
		record_list_gather(records, batch->encoded);
		batch->encoded_bytes = records.bytes;
	}
	add_round_markers(batch, config->stream);
}

static void run_worker(void *argument)
{
	struct worker *worker = argument;
	struct batch_queue *queue = worker->team->config.queue;

	for (uint64_t number; batch_queue_claim(queue, &number);) {
		const bool hurry = atomic_load_explicit(&worker->team->hurry, memory_order_relaxed);
		struct batch *batch = batch_queue_at(queue, number);

		naming_complete_mappings(worker->team->config.naming, batch, &worker->team->hurry);
		batch->dropped_bytes = 0;
		batch->stacks = (struct stack_counts){ 0 };
		if (worker->unwinding)
			unwinding_run(worker->unwinding, batch);
		encode(worker, batch, hurry);
		naming_note_samples(worker->team->config.naming, batch);
		batch_queue_mark_encoded(queue, number);
		/* A reader of the same real-time priority could not take this CPU from us. */
		if (hurry && worker->team->config.priority.prefers_realtime)
			thread_yield();
	}
}

static int start_worker(struct workers *workers, struct worker *worker, struct error *err)
{
	const struct workers_config *config = &workers->config;

	worker->team = workers;
	if ((config->level && packer_create(&worker->packer, config->batch_bytes) < 0) ||
	    (config->unwinds && unwinding_create(&worker->unwinding, config->naming, &workers->hurry) < 0))
		return error_no_memory(err);
	return thread_start(&worker->thread, "fastrec-work",
			    (struct thread_priority){ .boost = config->priority.boost }, run_worker, worker, err);
}

int workers_start(struct workers **out, const struct workers_config *config, struct error *err)
{
	struct workers *workers = calloc(1, sizeof(*workers) + config->count * sizeof(workers->all[0]));

	if (!workers)
		return error_no_memory(err);
	workers->config = *config;
	for (size_t i = 0; i < config->count; i++) {
		if (start_worker(workers, &workers->all[i], err) < 0) {
			batch_queue_close(config->queue);
			workers_destroy(workers);
			return err->code;
		}
	}
	*out = workers;
	return 0;
}

void workers_hurry(struct workers *workers, bool hurry)
{
	if (atomic_exchange_explicit(&workers->hurry, hurry, memory_order_relaxed) == hurry)
		return;
	for (size_t i = 0; i < workers->config.count && workers->config.priority.prefers_realtime; i++)
		thread_set_realtime(&workers->all[i].thread, hurry);
}

struct workers_totals workers_join(struct workers *workers)
{
	struct workers_totals totals = { 0 };

	for (struct worker *worker = workers->all; worker < workers->all + workers->config.count; worker++) {
		thread_join(&worker->thread);
		totals.cpu_ns += worker->thread.cpu_ns;
		totals.hurried_batches += worker->hurried_batches;
	}
	return totals;
}

void workers_destroy(struct workers *workers)
{
	if (!workers)
		return;
	workers_join(workers);
	for (size_t i = 0; i < workers->config.count; i++) {
		packer_destroy(workers->all[i].packer);
		unwinding_destroy(workers->all[i].unwinding);
	}
	free(workers);
}
