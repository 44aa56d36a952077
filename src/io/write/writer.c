/*
 * Chunks are numbered as they are submitted and pass three marks: claimed by a worker, packed, written. One mutex
 * guards the numbers; it is taken a few times for each chunk and never while compressing or writing.
 */
#include "io/write/writer.h"

#include "base/clock.h"
#include "base/doorbell.h"
#include "io/write/frame.h"
#include "io/write/matcher.h"
#include "io/write/sink.h"
#include "io/write/slots.h"

#include <errno.h>
#include <stdlib.h>

#define QUICK_LEVEL 3 /* the highest at which a chunk takes the caller only a millisecond or two */
#define PATIENCE_NS (10 * NS_PER_MS)
#define HURRY_NS (5 * NS_PER_S)

struct worker {
	struct writer *writer;
	struct frame_packer *packer;
	struct thread thread;
	bool hurried; /* with the chunk at hand */
};

struct writer {
	struct writer_config config;
	bool stream;
	struct chunk discard; /* for the caller to fill in vain, once a stuck write holds all the others */
	struct frame_packer *caller_packer;
	struct worker *workers;
	struct container *container; /* for the thread that has set `writing` */
	struct thread io_thread;

	struct doorbell work_bell;   /* for workers: a chunk to pack */
	struct doorbell io_bell;     /* for the I/O thread: a chunk to write */
	struct doorbell caller_bell; /* for the caller: a chunk packed or freed */

	pthread_mutex_t lock; /* guards the rest */
	struct slots slots;
	struct slot *queue[WRITER_MAX_CHUNKS]; /* by number */
	uint64_t submitted, claimed, written;
	uint64_t wanted;  /* chunks before this number are to be written at once, for a step that one of them has */
	size_t unpacked;  /* submitted and not ready */
	size_t in_flight; /* chunks from `written` on that the container has */
	bool writing, closing, failed, abandoned;
	uint64_t hurry_until_ns;
	uint64_t file;
	struct writer_sizes sizes; /* of the pieces, and of finished files' headers */
	uint64_t overhead;
	struct writer_progress finished; /* the finished files' part of progress */
	struct writer_progress progress;
};

static struct slot *queued(const struct writer *writer, uint64_t number)
{
	return writer->queue[number % WRITER_MAX_CHUNKS];
}

/* With the lock held: sleeps without it. The caller looks again afterwards. */
static void sleep_unlocked(struct writer *writer, struct doorbell *bell, uint64_t most_ns)
{
	/* News is made under the lock and rung after it, so a ticket taken here cannot miss any. */
	const uint32_t ticket = doorbell_ticket(bell);

	pthread_mutex_unlock(&writer->lock);
	doorbell_wait(bell, ticket, most_ns);
	pthread_mutex_lock(&writer->lock);
}

/* As sleep_unlocked(), for the caller. One chunk at a high level can take longer than its lanes take to fill. */
static void wait_for_workers(struct writer *writer)
{
	const struct writer_config *config = &writer->config;
	const bool watches = config->is_pressed && config->container.level > QUICK_LEVEL;

	if (watches && config->is_pressed(config->container.context))
		writer->hurry_until_ns = clock_now_ns(CLOCK_MONOTONIC) + HURRY_NS;
	sleep_unlocked(writer, &writer->caller_bell, watches ? PATIENCE_NS : TIME_NEVER);
}

static bool has_alarm_rung(void *context)
{
	struct worker *worker = context;

	pthread_mutex_lock(&worker->writer->lock);
	const uint64_t until_ns = worker->writer->hurry_until_ns;
	pthread_mutex_unlock(&worker->writer->lock);
	worker->hurried |= clock_now_ns(CLOCK_MONOTONIC) < until_ns;
	return worker->hurried;
}

/* Tells readers that nothing older follows. They act one marker late, so a stream that pauses gets two. */
static void set_piece(const struct writer *writer, struct slot *slot, uint8_t *bytes, size_t size)
{
	const struct perf_event_header marker = { .type = RECORD_FINISHED_ROUND, .size = sizeof(marker) };
	size_t markers = size ? 1 : 0;

	if (writer->stream && slot->chunk.step == CONTAINER_CHECKPOINT)
		markers++;
	for (; markers; markers--, size += sizeof(marker))
		memcpy(bytes + size, &marker, sizeof(marker));
	slot->piece = (struct piece){ bytes, size, &slot->chunk.note };
}

static void pack(const struct writer *writer, struct frame_packer *packer, struct slot *slot, enum chunk_effort effort,
		 const struct codec_alarm *alarm)
{
	const struct chunk *chunk = &slot->chunk;
	const struct codec_input input = { .bytes = chunk->bytes,
					   .size = chunk->size,
					   .level = writer->config.container.level,
					   .hurried = effort == EFFORT_HURRIED,
					   .is_chunk = true,
					   .alarm = alarm };
	const size_t size = effort < EFFORT_DESPERATE ? frame_pack(packer, input, slot->packed) : 0;

	if (size)
		set_piece(writer, slot, slot->packed, size);
	else
		set_piece(writer, slot, chunk->bytes, chunk->size);
}

/*
 * With the lock held. With chunks to spare, the workers are not what holds things up. And if more wait for the disk
 * than for a worker, larger ones would only make that worse.
 */
static enum chunk_effort choose_effort(const struct writer *writer, const struct slot *slot)
{
	const uint64_t ready = writer->submitted - writer->written - writer->unpacked;

	if (writer->failed)
		return EFFORT_NONE;
	if (slot->chunk.effort <= EFFORT_FULL || writer->slots.spare_count > 1 || ready > writer->unpacked)
		return EFFORT_FULL;
	return slot->chunk.effort;
}

/* With the lock held. Returns the next chunk that needs a worker, or NULL. */
static struct slot *claim(struct writer *writer)
{
	for (writer->claimed = max_u64(writer->claimed, writer->written); writer->claimed < writer->submitted;) {
		struct slot *slot = queued(writer, writer->claimed++);

		if (!slot->ready)
			return slot;
	}
	return NULL;
}

/* With the lock held. Waking the I/O thread costs as much as writing a compressed chunk, so a few go together. */
static bool is_worth_writing(const struct writer *writer)
{
	const uint64_t ready = writer->submitted - writer->written - writer->unpacked;

	return writer->stream || writer->closing || writer->written < writer->wanted ||
	       2 * ready >= writer->config.chunk_count;
}

static void run_worker(void *argument)
{
	struct worker *worker = argument;
	struct writer *writer = worker->writer;
	const struct codec_alarm alarm = { has_alarm_rung, worker };
	const bool is_slow = writer->config.container.level > QUICK_LEVEL;

	pthread_mutex_lock(&writer->lock);
	for (;;) {
		struct slot *slot = claim(writer);

		if (!slot && writer->closing)
			break;
		if (!slot) {
			sleep_unlocked(writer, &writer->work_bell, TIME_NEVER);
			continue;
		}

		const enum chunk_effort effort = choose_effort(writer, slot);
		pthread_mutex_unlock(&writer->lock);
		worker->hurried = effort == EFFORT_HURRIED || effort == EFFORT_DESPERATE;
		pack(writer, worker->packer, slot, effort, is_slow ? &alarm : NULL);
		pthread_mutex_lock(&writer->lock);
		writer->progress.hurried_chunks += worker->hurried;

		const uint64_t change = slot->piece.size - slot->chunk.size; /* wraps when it shrank */
		writer->sizes.run_bytes += change;
		if (slot->file == writer->file)
			writer->sizes.file_bytes += change;
		slots_mark_ready(&writer->slots, slot);
		writer->unpacked--;
		const bool writes = is_worth_writing(writer);
		pthread_mutex_unlock(&writer->lock);
		if (writes)
			doorbell_ring(&writer->io_bell);
		doorbell_ring(&writer->caller_bell);
		pthread_mutex_lock(&writer->lock);
	}
	pthread_mutex_unlock(&writer->lock);
}

/* With the lock held. Gathers the ready chunks that are next in order, up to the first with a step to take. */
static size_t gather(const struct writer *writer, struct piece *pieces, enum container_step *step)
{
	size_t count = 0;

	for (*step = CONTAINER_CONTINUE; *step == CONTAINER_CONTINUE && writer->written + count < writer->submitted;) {
		const struct slot *slot = queued(writer, writer->written + count);

		if (!slot->ready)
			break;
		pieces[count++] = slot->piece;
		*step = slot->chunk.step;
	}
	return count;
}

/* With the lock held. live is the note of the unfinished file, if there is one. */
static void account(struct writer *writer, const struct file_report *report, const struct file_note *live)
{
	struct writer_progress *finished = &writer->finished, *progress = &writer->progress;

	if (*report->path) {
		finished->files++;
		finished->samples += report->note.counts.samples;
		finished->bytes += report->bytes;
	}
	progress->files = finished->files;
	progress->live_bytes = container_live_bytes(writer->container);
	progress->bytes = finished->bytes + progress->live_bytes;
	progress->samples = finished->samples + (progress->live_bytes ? live->counts.samples : 0);
	progress->raw_bytes = progress->bytes + container_saved_bytes(writer->container);
	writer->overhead = container_overhead(writer->container);
}

/* With the lock held, which it gives up meanwhile. */
static void write_batch(struct writer *writer, const struct piece *pieces, size_t count, enum container_step step)
{
	const struct writer_config *config = &writer->config;
	const bool begins = !writer->progress.live_bytes;
	struct file_report report;
	struct error err;

	writer->in_flight = count;
	pthread_mutex_unlock(&writer->lock);
	const int rc = container_append(writer->container, pieces, count, step, &report, &err);
	pthread_mutex_lock(&writer->lock);
	writer->in_flight = 0;
	if (writer->abandoned)
		return;
	account(writer, &report, pieces[count - 1].note);
	writer->failed = rc < 0;

	pthread_mutex_unlock(&writer->lock);
	if (rc == 0 && begins)
		config->on_begun(config->container.context);
	if (*report.path)
		config->on_file(config->container.context, &report);
	if (rc < 0)
		config->on_failure(config->container.context, &err);
	pthread_mutex_lock(&writer->lock);
}

/* With the lock held, which it gives up meanwhile. Returns false if there is nothing for this thread to write. */
static bool write_next(struct writer *writer)
{
	struct piece pieces[CONTAINER_MAX_PIECES];
	enum container_step step;
	const size_t count = writer->writing ? 0 : gather(writer, pieces, &step);

	if (!count)
		return false;
	writer->writing = true;
	if (!writer->failed)
		write_batch(writer, pieces, count, step);
	for (size_t i = 0; i < count; i++)
		slots_give_back(&writer->slots, queued(writer, writer->written++));
	writer->writing = false;
	return true;
}

static void run_io(void *argument)
{
	struct writer *writer = argument;

	pthread_mutex_lock(&writer->lock);
	while (!writer->closing || writer->written < writer->submitted) {
		if (!write_next(writer)) {
			sleep_unlocked(writer, &writer->io_bell, TIME_NEVER);
			continue;
		}
		pthread_mutex_unlock(&writer->lock);
		doorbell_ring(&writer->caller_bell);
		pthread_mutex_lock(&writer->lock);
	}
	pthread_mutex_unlock(&writer->lock);
}

static int start(struct writer *writer, struct error *err)
{
	const struct writer_config *config = &writer->config;

	writer->workers = calloc(config->worker_count + 1, sizeof(*writer->workers));
	if (!writer->workers || frame_packer_create(&writer->caller_packer) < 0 ||
	    slots_init(&writer->slots, config->chunk_count, config->container.chunk_bytes) < 0)
		return error_no_memory(err);
	if (container_create(&writer->container, &config->container, err) < 0)
		return err->code;
	writer->overhead = container_overhead(writer->container);
	if (config->worker_count && !matcher_is_usable())
		notify(config->container.notifier, NOTE_DETAIL,
		       "compressing takes more CPU, as zstd is %s and fastrec was built with " ZSTD_VERSION_STRING
		       "; build it with the zstd in use, 1.5.4 or later",
		       ZSTD_versionString());
	for (size_t i = 0; i < config->worker_count; i++) {
		struct worker *worker = &writer->workers[i];

		worker->writer = writer;
		if (frame_packer_create(&worker->packer) < 0)
			return error_no_memory(err);
		if (thread_start(&worker->thread, "fastrec-zstd", config->priority, run_worker, worker, err) < 0)
			return err->code;
	}
	return thread_start(&writer->io_thread, "fastrec-write", config->priority, run_io, writer, err);
}

int writer_create(struct writer **out, const struct writer_config *config, struct error *err)
{
	struct writer *writer = calloc(1, sizeof(*writer));

	if (!writer)
		return error_no_memory(err);
	writer->config = *config;
	writer->config.worker_count = config->container.compressed ? max_u64(config->worker_count, 1) : 0;
	writer->stream = destination_is_stream(config->container.destination);
	pthread_mutex_init(&writer->lock, NULL);
	if (start(writer, err) < 0) {
		writer_destroy(writer);
		return err->code;
	}
	*out = writer;
	return 0;
}

void writer_finish(struct writer *writer)
{
	uint64_t compress_cpu_ns = 0;

	pthread_mutex_lock(&writer->lock);
	writer->closing = true;
	pthread_mutex_unlock(&writer->lock);
	for (size_t i = 0; i < writer->config.worker_count; i++)
		doorbell_ring(&writer->work_bell);
	doorbell_ring(&writer->io_bell);
	for (size_t i = 0; writer->workers && i < writer->config.worker_count; i++) {
		thread_join(&writer->workers[i].thread);
		compress_cpu_ns += writer->workers[i].thread.cpu_ns;
	}

	pthread_mutex_lock(&writer->lock);
	while (writer->written < writer->submitted && !writer->abandoned)
		sleep_unlocked(writer, &writer->caller_bell, TIME_NEVER);
	const bool stuck = writer->in_flight;
	pthread_mutex_unlock(&writer->lock);
	if (stuck)
		return;
	thread_join(&writer->io_thread);

	pthread_mutex_lock(&writer->lock);
	writer->progress.compress_cpu_ns = compress_cpu_ns + writer->progress.caller_cpu_ns;
	writer->progress.write_cpu_ns = writer->io_thread.cpu_ns;
	pthread_mutex_unlock(&writer->lock);
}

bool writer_destroy(struct writer *writer)
{
	if (!writer)
		return true;
	writer_finish(writer);
	if (writer->io_thread.started)
		return false;
	for (size_t i = 0; writer->workers && i < writer->config.worker_count; i++)
		frame_packer_destroy(writer->workers[i].packer);
	frame_packer_destroy(writer->caller_packer);
	free(writer->workers);
	container_destroy(writer->container);
	slots_free(&writer->slots);
	pthread_mutex_destroy(&writer->lock);
	free(writer);
	return true;
}

struct chunk *writer_take_chunk(struct writer *writer)
{
	pthread_mutex_lock(&writer->lock);
	while (!writer->slots.spare_count && !writer->abandoned) {
		if (queued(writer, writer->written)->ready)
			sleep_unlocked(writer, &writer->caller_bell, TIME_NEVER);
		else
			wait_for_workers(writer);
	}
	writer->discard = (struct chunk){ .bytes = writer->slots.scrap };
	struct chunk *chunk = writer->abandoned ? &writer->discard : &slots_take(&writer->slots)->chunk;
	pthread_mutex_unlock(&writer->lock);
	return chunk;
}

/* Sets the slot's piece on the caller's thread, unless that is a job for a worker. */
static bool prepare_at_once(const struct writer *writer, struct slot *slot, uint64_t *cpu_ns)
{
	const struct chunk *chunk = &slot->chunk;

	if (!writer->config.worker_count || chunk->effort == EFFORT_NONE || !chunk->size) {
		set_piece(writer, slot, chunk->bytes, chunk->size);
		return true;
	}
	if (chunk->effort != EFFORT_AT_EASE || writer->config.container.level > QUICK_LEVEL)
		return false;

	const uint64_t start_ns = clock_now_ns(CLOCK_THREAD_CPUTIME_ID);
	pack(writer, writer->caller_packer, slot, EFFORT_FULL, NULL);
	*cpu_ns = clock_now_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns;
	return true;
}

/*
 * With the lock held. A quiet recording's checkpoint takes less time than waking the I/O thread. If the disk hangs, new
 * records wait in their lanes. Never for a stream, whose stuck write must be one that can be left behind.
 */
static bool is_for_the_caller(const struct writer *writer, const struct slot *slot)
{
	return !writer->stream && writer->progress.live_bytes && writer->written + 1 == writer->submitted &&
	       slot->ready && slot->chunk.effort == EFFORT_AT_EASE && slot->chunk.step == CONTAINER_CHECKPOINT &&
	       slot->piece.size < SINK_SMALL_BYTES;
}

void writer_submit(struct writer *writer, struct chunk *chunk)
{
	if (chunk == &writer->discard)
		return;

	struct slot *slot = (struct slot *)chunk;
	uint64_t cpu_ns = 0;
	const bool ready = prepare_at_once(writer, slot, &cpu_ns);
	const size_t size = ready ? slot->piece.size : chunk->size;

	pthread_mutex_lock(&writer->lock);
	if (ready)
		slots_mark_ready(&writer->slots, slot);
	writer->progress.caller_cpu_ns += cpu_ns;
	slot->file = writer->file;
	writer->unpacked += !ready;
	writer->queue[writer->submitted++ % WRITER_MAX_CHUNKS] = slot;
	writer->sizes.file_bytes += size;
	writer->sizes.run_bytes += size;
	if (chunk->step >= CONTAINER_ROTATE) {
		writer->file++;
		writer->sizes.file_bytes = 0;
		writer->sizes.run_bytes += writer->overhead;
	}
	if (chunk->step != CONTAINER_CONTINUE)
		writer->wanted = writer->submitted;
	if (is_for_the_caller(writer, slot))
		write_next(writer);
	const bool writes = is_worth_writing(writer);
	pthread_mutex_unlock(&writer->lock);
	if (!ready)
		doorbell_ring(&writer->work_bell);
	else if (writes)
		doorbell_ring(&writer->io_bell);
}

struct writer_sizes writer_sizes(struct writer *writer, bool exact)
{
	pthread_mutex_lock(&writer->lock);
	while (exact && writer->unpacked)
		wait_for_workers(writer);
	const struct writer_sizes sizes = { writer->sizes.file_bytes + writer->overhead,
					    writer->sizes.run_bytes + writer->overhead };
	pthread_mutex_unlock(&writer->lock);
	return sizes;
}

struct writer_progress writer_progress(struct writer *writer)
{
	pthread_mutex_lock(&writer->lock);
	struct writer_progress progress = writer->progress;
	pthread_mutex_unlock(&writer->lock);
	progress.streamed_bytes = container_streamed_bytes(writer->container);
	return progress;
}

void writer_abandon(struct writer *writer)
{
	const struct container_config *config = &writer->config.container;
	struct error err;

	pthread_mutex_lock(&writer->lock);
	const bool gives_up = !writer->failed && writer->in_flight;
	if (gives_up)
		writer->failed = writer->abandoned = true;
	pthread_mutex_unlock(&writer->lock);
	if (!gives_up)
		return;
	error_set(&err, -ETIMEDOUT,
		  "gave up on %s, which takes no more data; keep its reader running, or write elsewhere",
		  destination_name(config->destination));
	writer->config.on_failure(config->context, &err);
	doorbell_ring(&writer->caller_bell);
}
