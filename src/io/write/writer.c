#include "io/write/writer.h"

#include "base/time/clock.h"

#include <errno.h>
#include <stdlib.h>

struct writer {
	struct writer_config config;
	struct perf_data *perf_data;
	struct thread thread;
	struct writer_progress finished; /* the thread's own: the finished files' part of progress */
	uint64_t dropped_bytes;		 /* its own too: what the workers have made of the file so far */
	struct stack_counts stacks;
	_Atomic uint64_t overhead_bytes; /* relaxed on both sides: it is an estimate */

	pthread_mutex_t lock; /* guards the rest; never held during a write */
	struct writer_progress progress;
	uint64_t writing_since_ns; /* 0 between writes */
	bool failed;
};

/* With the lock held. live is the note of the unfinished file, if there is one. */
static void account(struct writer *writer, const struct file_report *report, const struct file_note *live)
{
	struct writer_progress *finished = &writer->finished, *progress = &writer->progress;

	if (*report->path) {
		finished->files++;
		finished->samples += report->note.counts.samples;
		finished->bytes += report->bytes;
		stack_counts_add(&finished->stacks, &report->note.stacks);
	}
	progress->files = finished->files;
	progress->live_bytes = perf_data_live_bytes(writer->perf_data);
	progress->bytes = finished->bytes + progress->live_bytes;
	progress->samples = finished->samples + (progress->live_bytes ? live->counts.samples : 0);
	progress->stacks = finished->stacks;
	if (progress->live_bytes)
		stack_counts_add(&progress->stacks, &live->stacks);
	progress->raw_bytes = progress->bytes + perf_data_saved_bytes(writer->perf_data);
	atomic_store_explicit(&writer->overhead_bytes, perf_data_overhead(writer->perf_data), memory_order_relaxed);
}

static void write_pieces(struct writer *writer, const struct piece *pieces, size_t count, enum write_step step)
{
	const struct output_listener *listener = writer->config.listener;
	const uint64_t start_ns = clock_now_ns(CLOCK_MONOTONIC);
	struct file_report report;
	struct error err;

	pthread_mutex_lock(&writer->lock);
	const bool had_failed = writer->failed, begins = !writer->progress.live_bytes;
	writer->writing_since_ns = had_failed ? 0 : start_ns;
	pthread_mutex_unlock(&writer->lock);
	if (had_failed)
		return;

	const int rc = perf_data_append(writer->perf_data, pieces, count, step, &report, &err);
	const uint64_t end_ns = clock_now_ns(CLOCK_MONOTONIC);

	pthread_mutex_lock(&writer->lock);
	const bool was_abandoned = writer->failed;
	if (!was_abandoned)
		account(writer, &report, pieces[count - 1].note);
	writer->failed |= rc < 0;
	writer->progress.busy_ns += end_ns - start_ns;
	writer->writing_since_ns = 0;
	pthread_mutex_unlock(&writer->lock);
	if (was_abandoned)
		return;

	if (rc == 0 && begins && listener->on_begun)
		listener->on_begun(listener->context);
	if (*report.path && listener->on_file)
		listener->on_file(listener->context, &report);
	if (rc < 0 && listener->on_failure)
		listener->on_failure(listener->context, &err);
}

static void complete_note(struct writer *writer, struct batch *batch)
{
	writer->dropped_bytes += batch->dropped_bytes;
	stack_counts_add(&writer->stacks, &batch->stacks);
	batch->note.raw_bytes -= writer->dropped_bytes;
	batch->note.stacks = writer->stacks;
	if (batch->step >= STEP_ROTATE) {
		writer->dropped_bytes = 0;
		writer->stacks = (struct stack_counts){ 0 };
	}
}

static void run_writer(void *argument)
{
	struct writer *writer = argument;
	struct batch_queue *queue = writer->config.queue;

	for (size_t ready; (ready = batch_queue_await_encoded(queue));) {
		const uint64_t first = batch_queue_written(queue);
		enum write_step step = STEP_CONTINUE;
		struct piece pieces[BATCH_MAX_COUNT];
		size_t count = 0;

		for (; count < ready && step == STEP_CONTINUE; count++) {
			struct batch *batch = batch_queue_at(queue, first + count);

			complete_note(writer, batch);
			pieces[count] = (struct piece){ batch->encoded, batch->encoded_bytes, &batch->note };
			step = batch->step;
		}
		write_pieces(writer, pieces, count, step);
		batch_queue_mark_written(queue, count);
	}
}

int writer_start(struct writer **out, const struct writer_config *config, struct error *err)
{
	struct writer *writer = calloc(1, sizeof(*writer));

	if (!writer)
		return error_no_memory(err);
	writer->config = *config;
	pthread_mutex_init(&writer->lock, NULL);

	int rc = perf_data_create(&writer->perf_data, &config->perf_data, err);
	if (rc == 0) {
		atomic_init(&writer->overhead_bytes, perf_data_overhead(writer->perf_data));
		rc = thread_start(&writer->thread, "fastrec-write", config->priority, run_writer, writer, err);
	}
	if (rc < 0) {
		writer_destroy(writer);
		return rc;
	}
	*out = writer;
	return 0;
}

void writer_finish(struct writer *writer)
{
	pthread_mutex_lock(&writer->lock);
	const bool is_stuck = writer->failed && writer->writing_since_ns;
	pthread_mutex_unlock(&writer->lock);
	if (is_stuck)
		return;
	thread_join(&writer->thread);

	pthread_mutex_lock(&writer->lock);
	writer->progress.cpu_ns = writer->thread.cpu_ns;
	pthread_mutex_unlock(&writer->lock);
}

bool writer_destroy(struct writer *writer)
{
	if (!writer)
		return true;
	writer_finish(writer);
	if (writer->thread.started)
		return false;
	perf_data_destroy(writer->perf_data);
	pthread_mutex_destroy(&writer->lock);
	free(writer);
	return true;
}

uint64_t writer_overhead_bytes(struct writer *writer)
{
	return atomic_load_explicit(&writer->overhead_bytes, memory_order_relaxed);
}

struct writer_progress writer_progress(struct writer *writer)
{
	pthread_mutex_lock(&writer->lock);
	struct writer_progress progress = writer->progress;
	const uint64_t since_ns = writer->writing_since_ns;
	pthread_mutex_unlock(&writer->lock);
	progress.busy_ns += since_ns ? clock_now_ns(CLOCK_MONOTONIC) - since_ns : 0;
	progress.streamed_bytes = perf_data_streamed_bytes(writer->perf_data);
	return progress;
}

void writer_abandon(struct writer *writer)
{
	const struct output_listener *listener = writer->config.listener;
	struct error err;

	pthread_mutex_lock(&writer->lock);
	const bool gives_up = !writer->failed && writer->writing_since_ns;
	writer->failed |= gives_up;
	pthread_mutex_unlock(&writer->lock);
	if (!gives_up)
		return;
	error_set(&err, -ETIMEDOUT,
		  "gave up on %s, which takes no more data; keep its reader running, or write elsewhere",
		  output_path_name(writer->config.perf_data.output_path));
	if (listener->on_failure)
		listener->on_failure(listener->context, &err);
	batch_queue_abandon(writer->config.queue);
}
