#include "core/merger/emitter.h"

#include "base/arch.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

#define SMALLEST_CHUNK_BYTES (4 * KIB)
#define PREFETCH_RECORDS 32

int emitter_create(struct emitter **out, const struct emitter_config *config)
{
	struct emitter *emitter = calloc(1, sizeof(*emitter));

	if (!emitter)
		return -ENOMEM;
	emitter->config = *config;
	emitter->twins.sample_type = config->sample_type;
	pthread_mutex_init(&emitter->lock, NULL);
	emitter->lanes = calloc(config->lane_count, sizeof(*emitter->lanes));
	emitter->shown_lanes = calloc(config->lane_count, sizeof(*emitter->shown_lanes));

	int rc = emitter->lanes && emitter->shown_lanes ? task_table_create(&emitter->table) : -ENOMEM;
	for (size_t i = 0; i < config->suspect_count && rc == 0; i++)
		rc = twins_suspect(&emitter->twins, config->suspects[i]);
	if (rc < 0) {
		emitter_destroy(emitter);
		return rc;
	}
	*out = emitter;
	return 0;
}

void emitter_destroy(struct emitter *emitter)
{
	if (!emitter)
		return;
	task_table_destroy(emitter->table);
	twins_free(&emitter->twins);
	pthread_mutex_destroy(&emitter->lock);
	free(emitter->lanes);
	free(emitter->shown_lanes);
	free(emitter);
}

static void show_figures(struct emitter *emitter)
{
	pthread_mutex_lock(&emitter->lock);
	memcpy(emitter->shown_lanes, emitter->lanes, emitter->config.lane_count * sizeof(*emitter->lanes));
	emitter->shown = (struct emitter_figures){ record_clock_now(emitter->config.clock), emitter->dropped_samples };
	pthread_mutex_unlock(&emitter->lock);
}

struct emitter_figures emitter_read_figures(struct emitter *emitter, struct record_counts *lanes)
{
	pthread_mutex_lock(&emitter->lock);
	memcpy(lanes, emitter->shown_lanes, emitter->config.lane_count * sizeof(*lanes));
	const struct emitter_figures figures = emitter->shown;
	pthread_mutex_unlock(&emitter->lock);
	return figures;
}

static void take_chunk(struct emitter *emitter, size_t room)
{
	emitter->chunk = writer_take_chunk(emitter->config.writer);
	emitter->at = emitter->chunk->bytes;
	emitter->end = emitter->at + room;
}

static void submit(struct emitter *emitter, enum container_step step)
{
	if (step != CONTAINER_CONTINUE)
		show_figures(emitter);
	if (!emitter->chunk)
		take_chunk(emitter, 0);

	struct chunk *chunk = emitter->chunk;
	chunk->size = (size_t)(emitter->at - chunk->bytes);
	/* Some readers reorder records of equal time that come out of compressed data. */
	chunk->effort = emitter->opening ? EFFORT_NONE : emitter->effort;
	chunk->step = step;
	emitter->note.raw_bytes += chunk->size;
	chunk->note = emitter->note;
	writer_submit(emitter->config.writer, chunk);
	emitter->chunk = NULL;
	emitter->at = emitter->end = NULL;
	emitter->chunks++;
	emitter->dirty = step != CONTAINER_CHECKPOINT;
}

static void finish_as(struct emitter *emitter, enum emitter_state state)
{
	if (emitter->state == EMITTER_WRITING)
		submit(emitter, CONTAINER_FINISH);
	if (emitter->state <= EMITTER_WRITING)
		emitter->state = state;
	show_figures(emitter);
}

void emitter_finish(struct emitter *emitter)
{
	finish_as(emitter, EMITTER_FINISHED);
}

void emitter_begin(struct emitter *emitter)
{
	if (emitter->state != EMITTER_WAITING)
		return;
	emitter->state = EMITTER_WRITING;
	emitter->dirty = true;
}

void emitter_flush(struct emitter *emitter)
{
	if (emitter->state == EMITTER_WRITING && (emitter->chunk || emitter->dirty))
		submit(emitter, CONTAINER_CHECKPOINT);
	else
		show_figures(emitter);
}

static bool reached(uint64_t size, uint64_t limit)
{
	return limit && size >= limit;
}

/* Waits for chunks to be compressed only when their bounds say that a limit may be reached. */
static struct writer_sizes measure(const struct emitter *emitter)
{
	const struct writer_sizes bound = writer_sizes(emitter->config.writer, false);

	if (reached(bound.file_bytes, emitter->file_limit) || reached(bound.run_bytes, emitter->config.max_bytes))
		return writer_sizes(emitter->config.writer, true);
	return bound;
}

void emitter_cut(struct emitter *emitter)
{
	if (emitter->state != EMITTER_WRITING || emitter->config.stream) {
		emitter_flush(emitter);
		return;
	}
	/* Files without a sample take room too. */
	if (emitter->config.max_bytes && reached(measure(emitter).run_bytes, emitter->config.max_bytes)) {
		finish_as(emitter, EMITTER_AT_LIMIT);
		return;
	}
	submit(emitter, CONTAINER_ROTATE);
	emitter->note = (struct file_note){ .sequence = emitter->note.sequence + 1 };
	emitter->opening_bytes = emitter->excess_bytes = 0;
}

static int note_binary(const struct emitter *emitter, const struct perf_event_header *record)
{
	return emitter->config.build_ids ? build_ids_note(emitter->config.build_ids, record, emitter->note.sequence)
					 : 0;
}

static void append(struct emitter *emitter, const struct perf_event_header *record)
{
	memcpy(emitter->at, record, record->size);
	emitter->at += record->size;
}

static int take_opening_record(void *context, const struct perf_event_header *record)
{
	struct emitter *emitter = context;

	if (emitter->chunk && (size_t)(emitter->end - emitter->at) < record->size)
		submit(emitter, CONTAINER_CONTINUE);
	if (!emitter->chunk)
		take_chunk(emitter, emitter->config.chunk_bytes);
	append(emitter, record);
	return note_binary(emitter, record);
}

static int emit_time_conversion(const struct record_clock *clock, const struct record_sink *sink)
{
	struct cycle_conversion conversion;

	if (!clock->page || !cycle_conversion_read(clock->page, &conversion))
		return 0;

	const struct record_time_conv record = { .header.type = RECORD_TIME_CONV,
						 .shift = conversion.shift,
						 .multiplier = conversion.multiplier,
						 .zero = conversion.zero_ns,
						 .cycles = conversion.cycles,
						 .mask = conversion.mask,
						 .has_zero = true,
						 .is_short = conversion.is_short };
	return record_emit(sink, &record.header, sizeof(record), NULL);
}

/* A limit that the opening records all but use up would give a flood of files with hardly a sample in them. */
static uint64_t workable_limit(struct emitter *emitter, uint64_t limit, uint64_t used)
{
	if (!limit || used <= limit - limit / 8)
		return limit;
	if (!emitter->warned_of_size)
		notify(emitter->config.notifier, NOTE_WARNING,
		       "each file needs %" PRIu64
		       " KiB to describe its events and tasks, so files will exceed the %" PRIu64
		       " KiB asked for; rotate at a larger size",
		       used / KIB, limit / KIB);
	emitter->warned_of_size = true;
	return used + max_u64(limit / 2, SMALLEST_CHUNK_BYTES);
}

static void warn_of_forgetting(struct emitter *emitter)
{
	if (emitter->warned_of_forgetting || !task_table_usage(emitter->table).forgotten)
		return;
	emitter->warned_of_forgetting = true;
	notify(emitter->config.notifier, NOTE_WARNING,
	       "there are more tasks or mappings than the task table holds, so some samples may lack names; record "
	       "fewer tasks, or without -d");
}

void emitter_write_opening(struct emitter *emitter, uint64_t time_ns)
{
	const struct emitter_config *config = &emitter->config;
	const struct record_sink sink = { .take = take_opening_record,
					  .context = emitter,
					  .sample_type = config->sample_type };

	if (emitter->state != EMITTER_WRITING || (config->stream && emitter->note.raw_bytes))
		return;
	warn_of_forgetting(emitter);
	emitter->opening = true;

	int rc = emit_time_conversion(config->clock, &sink);
	if (rc == 0)
		rc = task_table_emit(emitter->table, time_ns, &sink);
	if (rc == 0 && config->mark_init)
		rc = record_emit(&sink, &(struct perf_event_header){ .type = RECORD_FINISHED_INIT },
				 sizeof(struct perf_event_header), NULL);
	submit(emitter, CONTAINER_CHECKPOINT);
	emitter->opening = false;
	emitter->opening_bytes = emitter->note.raw_bytes;
	emitter->raw_limit = workable_limit(emitter, config->raw_bytes, emitter->opening_bytes);
	emitter->file_limit =
		workable_limit(emitter, config->file_bytes, writer_sizes(config->writer, false).file_bytes);
	if (rc < 0)
		finish_as(emitter, EMITTER_FAILED);
}

/* Chunks shrink as a limit comes near, so that it is overshot by an eighth at most. */
static uint64_t room_below(uint64_t limit, uint64_t size)
{
	if (!limit)
		return UINT64_MAX;
	return size >= limit ? 0 : max_u64(limit - size, max_u64(limit / 8, SMALLEST_CHUNK_BYTES));
}

/* Gets a chunk for a record, in the next file if this one is full. Files never part between records of one time. */
static void make_room(struct emitter *emitter, size_t size, uint64_t time_ns)
{
	const struct emitter_config *config = &emitter->config;

	if (emitter->chunk)
		submit(emitter, CONTAINER_CONTINUE);

	struct writer_sizes sizes = measure(emitter);
	const bool full = reached(sizes.file_bytes, emitter->file_limit) ||
			  reached(emitter->note.raw_bytes + size - 1, emitter->raw_limit);
	if (reached(sizes.run_bytes, config->max_bytes)) {
		finish_as(emitter, EMITTER_AT_LIMIT);
	} else if (full && time_ns > emitter->newest_ns && emitter->note.raw_bytes > emitter->opening_bytes) {
		emitter_cut(emitter);
		emitter_write_opening(emitter, time_ns);
		sizes = measure(emitter);
	}
	if (emitter->state != EMITTER_WRITING)
		return;

	uint64_t room = min_u64(room_below(emitter->file_limit, sizes.file_bytes),
				room_below(config->max_bytes, sizes.run_bytes));
	if (emitter->raw_limit)
		room = min_u64(room, sub_or_zero(emitter->raw_limit, emitter->note.raw_bytes));
	/* While records of one time keep a full file open, its chunks double, or each record would be a write. */
	room = clamp_u64(max_u64(room, emitter->excess_bytes), size, config->chunk_bytes);
	if (full && emitter->note.raw_bytes > emitter->opening_bytes)
		emitter->excess_bytes += room;
	take_chunk(emitter, room);
}

static void add_counts(struct record_counts *counts, const struct perf_event_header *record, uint32_t tag, bool late)
{
	counts->late += late;
	counts->samples += record->type == PERF_RECORD_SAMPLE;
	counts->throttled += record->type == PERF_RECORD_THROTTLE;
	if (record->type == PERF_RECORD_LOST_SAMPLES) {
		const uint64_t count = ((const struct record_lost_samples *)record)->count;

		counts->lost_samples += count;
		counts->shed_samples += tag & TAG_SHED ? count : 0;
	}
}

void emitter_count_lost_tracking(struct emitter *emitter, uint32_t lane, uint64_t count)
{
	emitter->lanes[lane].lost_tracking += count;
	emitter->note.counts.lost_tracking += count;
}

void emitter_count_expired(struct emitter *emitter, uint64_t count)
{
	emitter->note.expired_samples += count;
}

/* Returns whether the record is to be kept. */
static bool is_original(struct emitter *emitter, const struct perf_event_header *record, uint32_t tag)
{
	const int verdict = emitter->twins.suspects.count ? twins_check(&emitter->twins, record, tag) : 0;

	if (verdict < 0)
		finish_as(emitter, EMITTER_FAILED);
	return verdict <= 0;
}

void emitter_learn(struct emitter *emitter, const struct perf_event_header *record, uint64_t time_ns, uint32_t tag)
{
	if (is_original(emitter, record, tag) && task_table_apply(emitter->table, record, time_ns) < 0)
		finish_as(emitter, EMITTER_FAILED);
}

void emitter_put(struct emitter *emitter, const struct perf_event_header *record, uint64_t time_ns, uint32_t tag)
{
	struct file_note *note = &emitter->note;
	const bool is_sample = record->type == PERF_RECORD_SAMPLE;
	const bool late = time_ns < emitter->newest_ns;

	if (!is_original(emitter, record, tag))
		return;
	if (emitter->state == EMITTER_WRITING && (size_t)(emitter->end - emitter->at) < record->size)
		make_room(emitter, record->size, time_ns);
	if (emitter->state != EMITTER_WRITING) {
		emitter->dropped_samples += is_sample;
		if (!is_sample)
			add_counts(&emitter->lanes[tag_lane(tag)], record, tag, false);
		return;
	}

	append(emitter, record);
	add_counts(&note->counts, record, tag, late);
	add_counts(&emitter->lanes[tag_lane(tag)], record, tag, late);
	emitter->newest_ns = max_u64(emitter->newest_ns, time_ns);
	if (is_sample) {
		note->first_ns = note->first_ns ? min_u64(note->first_ns, time_ns) : time_ns;
		note->last_ns = max_u64(note->last_ns, time_ns);
	} else if (task_table_apply(emitter->table, record, time_ns) < 0 || note_binary(emitter, record) < 0) {
		finish_as(emitter, EMITTER_FAILED);
	}
}

size_t emitter_put_samples(struct emitter *emitter, const struct lane_entry *const *entries, size_t count,
			   uint64_t before_ns)
{
	struct record_counts *const lanes = emitter->lanes;
	const uint8_t *const end = emitter->end;
	uint8_t *at = emitter->at;
	uint64_t newest_ns = emitter->newest_ns;
	size_t done = 0;

	if (!emitter->note.first_ns || emitter->twins.suspects.count)
		return 0;
	for (; done < count; done++) {
		const struct lane_entry *entry = entries[done];
		const struct perf_event_header *record = lane_entry_data(entry);
		const size_t size = lane_entry_size(entry);

		if (LIKELY(done + PREFETCH_RECORDS < count))
			prefetch_next_lines(lane_entry_data(entries[done + PREFETCH_RECORDS]));
		if (UNLIKELY(record->type != PERF_RECORD_SAMPLE || (entry->tag & TAG_UNRECORDED) ||
			     entry->time_ns < newest_ns || entry->time_ns >= before_ns || (size_t)(end - at) < size))
			break;
		newest_ns = entry->time_ns;
		lanes[tag_lane(entry->tag)].samples++;
		prefetch_for_writing(at);
		memcpy(at, record, size);
		at += size;
	}
	emitter->at = at;
	emitter->note.counts.samples += done;
	if (done)
		emitter->newest_ns = emitter->note.last_ns = newest_ns;
	return done;
}
