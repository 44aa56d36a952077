#include "core/merge/batcher.h"

#include <errno.h>
#include <stdlib.h>

#define HURRY_NS NS_PER_S
#define TRIM_AFTER_NS (2 * NS_PER_S)

struct batcher {
	struct batcher_config config;
	struct batch *open; /* or NULL */
	struct batch_room room;
	size_t opened_bytes, copied_bytes;

	uint64_t submitted;
	uint64_t released;   /* batches before this number are encoded, and their records released */
	uint64_t file_start; /* the number of the file's first batch */
	struct output_sizes sizes;

	bool fell_behind, was_busy; /* since the last batcher_tend() */
	uint64_t hurry_until_ns, trim_ns;
	struct batch_maps maps[BATCH_MAX_COUNT];

	/* How far the lanes were popped: a row for each batch as of its submission, then one for the last note. */
	uint64_t popped[];
};

static uint64_t *popped_row(struct batcher *batcher, size_t row)
{
	return batcher->popped + row * batcher->config.lane_count;
}

int batcher_create(struct batcher **out, const struct batcher_config *config)
{
	*out = calloc(1, sizeof(**out) + (config->batch_count + 1) * config->lane_count * sizeof(uint64_t));
	if (!*out)
		return -ENOMEM;
	(*out)->config = *config;
	(*out)->trim_ns = TIME_NEVER;
	return 0;
}

void batcher_destroy(struct batcher *batcher)
{
	for (size_t i = 0; batcher && i < batcher->config.batch_count; i++)
		batch_maps_clear(&batcher->maps[i]);
	free(batcher);
}

static bool is_half_full(struct lane_load load)
{
	return load.held_bytes > load.capacity_bytes / 2;
}

static bool holds_references(const struct batcher *batcher)
{
	return batcher->open && batcher->room.next != batcher->open->records;
}

static struct lane_load release_encoded(struct batcher *batcher)
{
	const struct batcher_config *config = &batcher->config;

	for (; batch_queue_is_encoded(config->queue, batcher->released); batcher->released++) {
		const struct batch *batch = batch_queue_at(config->queue, batcher->released);
		const uint64_t change = batch->encoded_bytes - batch->raw_bytes; /* wraps when it shrank */

		batcher->sizes.run_bytes += change;
		if (batcher->released >= batcher->file_start) {
			batcher->sizes.file_bytes += change;
			batcher->sizes.dropped_bytes += batch->dropped_bytes;
		}
		batch_maps_clear(&batcher->maps[batcher->released % config->batch_count]);
		horizon_release(config->horizon, popped_row(batcher, batcher->released % config->batch_count));
	}
	if (batcher->released == batcher->submitted && !holds_references(batcher))
		horizon_release(config->horizon, popped_row(batcher, config->batch_count));

	const struct lane_load load = horizon_offer_room(config->horizon);
	const uint64_t unwritten = sub_or_zero(batcher->released, batch_queue_written(config->queue));
	/* Up to half of the queue is left to gather by a writer that has nothing else to do. */
	const uint64_t held_up = unwritten > config->batch_count / 2 ? unwritten : 0;
	if (is_half_full(load) && batcher->submitted - batcher->released > held_up && !config->never_hurry) {
		batcher->fell_behind = true;
		workers_hurry(config->workers, true);
	}
	return load;
}

/* Returns false if the writer is abandoned before `written` batches are written. */
static bool await_marks(struct batcher *batcher, uint64_t encoded, uint64_t written)
{
	struct batch_queue *queue = batcher->config.queue;

	for (bool watching = false;; watching = true) {
		const uint32_t ticket = doorbell_ticket(batcher->config.bell);
		/* Loaded first: a batch must be released before it is used again, and a written one then is. */
		const bool is_written = batch_queue_written(queue) >= written;

		release_encoded(batcher);
		if (batcher->released >= encoded && (is_written || batch_queue_is_abandoned(queue))) {
			batch_queue_watch(queue, false);
			return is_written;
		}
		if (watching)
			doorbell_wait(batcher->config.bell, ticket, TIME_NEVER);
		else
			batch_queue_watch(queue, true);
	}
}

bool batcher_open(struct batcher *batcher, size_t bytes)
{
	const struct batcher_config *config = &batcher->config;

	if (!await_marks(batcher, 0, sub_or_zero(batcher->submitted + 1, config->batch_count)))
		return false;
	batcher->open = batch_queue_at(config->queue, batcher->submitted);
	batcher->room =
		(struct batch_room){ batcher->open->records, config->batch_bytes / BATCH_BYTES_PER_RECORD, bytes };
	batcher->opened_bytes = bytes;
	batcher->copied_bytes = 0;
	return true;
}

struct batch_room *batcher_room(struct batcher *batcher)
{
	return &batcher->room;
}

size_t batcher_count(const struct batcher *batcher)
{
	return (size_t)(batcher->room.next - batcher->open->records);
}

struct batch_maps *batcher_maps(struct batcher *batcher)
{
	return &batcher->maps[batcher->submitted % batcher->config.batch_count];
}

struct perf_event_header *batcher_copy(struct batcher *batcher, const struct perf_event_header *record)
{
	void *copy = batcher->open->copies + batcher->copied_bytes;

	batcher->copied_bytes += record->size;
	return memcpy(copy, record, record->size);
}

void batcher_submit(struct batcher *batcher, enum write_step step, bool plain, struct file_note *note)
{
	const struct batcher_config *config = &batcher->config;
	struct batch *batch = batcher->open;

	batch->count = batcher_count(batcher);
	batch->maps = batcher_maps(batcher);
	batch->raw_bytes = batcher->opened_bytes - batcher->room.bytes;
	batch->plain = plain;
	batch->step = step;
	note->raw_bytes += batch->raw_bytes;
	batch->note = *note;
	memcpy(popped_row(batcher, batcher->submitted % config->batch_count), popped_row(batcher, config->batch_count),
	       config->lane_count * sizeof(uint64_t));

	batcher->submitted++;
	batcher->was_busy |= batch->raw_bytes > config->batch_bytes / 4;
	batcher->sizes.file_bytes += batch->raw_bytes;
	batcher->sizes.run_bytes += batch->raw_bytes;
	if (step >= STEP_ROTATE) {
		batcher->file_start = batcher->submitted;
		batcher->sizes.file_bytes = batcher->sizes.dropped_bytes = 0;
		batcher->sizes.run_bytes += writer_overhead_bytes(config->writer);
	}
	batcher->open = NULL;
	batcher->room = (struct batch_room){ 0 };
	batch_queue_submit(config->queue);
}

void batcher_note_popped(struct batcher *batcher)
{
	horizon_note_popped(batcher->config.horizon, popped_row(batcher, batcher->config.batch_count));
}

static void tend_timers(struct batcher *batcher, uint64_t now_ns)
{
	if (batcher->fell_behind)
		batcher->hurry_until_ns = now_ns + HURRY_NS;
	else if (now_ns >= batcher->hurry_until_ns)
		workers_hurry(batcher->config.workers, false);
	if (batcher->was_busy) {
		batcher->trim_ns = now_ns + TRIM_AFTER_NS;
	} else if (now_ns >= batcher->trim_ns && !batcher->open &&
		   batch_queue_written(batcher->config.queue) == batcher->submitted) {
		batch_queue_trim(batcher->config.queue);
		batcher->trim_ns = TIME_NEVER;
	}
	batcher->fell_behind = batcher->was_busy = false;
}

struct lane_load batcher_tend(struct batcher *batcher, uint64_t now_ns, bool *wants_submit)
{
	struct lane_load load = release_encoded(batcher);

	batch_queue_watch(batcher->config.queue, is_half_full(load));
	if (is_half_full(load))
		load = release_encoded(batcher);
	*wants_submit = is_half_full(load) && batcher->released == batcher->submitted && holds_references(batcher);
	tend_timers(batcher, now_ns);
	return load;
}

struct output_sizes batcher_sizes(struct batcher *batcher, bool exact)
{
	const uint64_t overhead_bytes = writer_overhead_bytes(batcher->config.writer);

	if (exact)
		await_marks(batcher, batcher->submitted, 0);
	return (struct output_sizes){ batcher->sizes.file_bytes + overhead_bytes,
				      batcher->sizes.run_bytes + overhead_bytes, batcher->sizes.dropped_bytes };
}

void batcher_finish(struct batcher *batcher)
{
	batch_queue_close(batcher->config.queue);
	await_marks(batcher, 0, batcher->submitted);
}
