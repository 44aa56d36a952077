#include "core/merge/contents.h"

#include "sort/merge.h"

#include <errno.h>
#include <stdlib.h>

#define MANY_MAPPINGS_BYTES (4 * MIB) /* some 20,000 of them */

struct contents {
	struct contents_config config;
	struct batch_room *room;
	struct task_table *table;
	int status;
	bool synthesizing;
	bool is_checkpointed; /* nothing has been submitted since the last checkpoint */
	bool warned_of_forgetting;
	bool needs_view; /* before the next sample */
	uint64_t newest_ns;
	struct file_note note;
	struct contents_figures figures;
	struct record_counts *lanes; /* the whole run's */

	pthread_mutex_t lock; /* guards the copies below */
	struct contents_figures shown;
	struct record_counts *shown_lanes;
};

int contents_create(struct contents **out, const struct contents_config *config)
{
	struct contents *contents = calloc(1, sizeof(*contents));

	if (!contents)
		return -ENOMEM;
	contents->config = *config;
	contents->room = batcher_room(config->batcher);
	pthread_mutex_init(&contents->lock, NULL);
	contents->lanes = calloc(config->lane_count, sizeof(*contents->lanes));
	contents->shown_lanes = calloc(config->lane_count, sizeof(*contents->shown_lanes));
	if (!contents->lanes || !contents->shown_lanes ||
	    task_table_create_limited(&contents->table, config->task_limits) < 0) {
		contents_destroy(contents);
		return -ENOMEM;
	}
	task_table_attach_with(contents->table,
			       (struct attachment_hooks){ binaries_retain, binaries_release, config->binaries });
	*out = contents;
	return 0;
}

void contents_destroy(struct contents *contents)
{
	if (!contents)
		return;
	task_table_destroy(contents->table);
	pthread_mutex_destroy(&contents->lock);
	free(contents->lanes);
	free(contents->shown_lanes);
	free(contents);
}

int contents_status(const struct contents *contents)
{
	return contents->status;
}

uint64_t contents_raw_bytes(const struct contents *contents)
{
	return contents->note.raw_bytes;
}

uint64_t contents_newest_ns(const struct contents *contents)
{
	return contents->newest_ns;
}

const struct task_table *contents_table(const struct contents *contents)
{
	return contents->table;
}

static void note_status(struct contents *contents, int rc)
{
	contents->status = contents->status ? contents->status : rc;
}

bool contents_has_room(struct contents *contents, size_t record_bytes)
{
	return contents->room->records && contents->room->bytes >= record_bytes;
}

/* Without binaries, views only tell which mappings have samples. That matters once a process may have too many. */
static bool takes_views(const struct contents *contents)
{
	return contents->config.binaries || task_table_usage(contents->table).mapping_bytes >= MANY_MAPPINGS_BYTES;
}

void contents_open_batch(struct contents *contents, size_t bytes)
{
	note_status(contents, batcher_open(contents->config.batcher, bytes) ? 0 : -ETIMEDOUT);
	contents->needs_view = takes_views(contents);
}

void contents_submit(struct contents *contents, enum write_step step)
{
	const bool is_idle = step == STEP_CONTINUE || (step == STEP_CHECKPOINT && contents->is_checkpointed);

	if (!contents->room->next && !is_idle)
		contents_open_batch(contents, 0);
	if (!contents->room->next)
		return;
	/* Before the writer can report the file. */
	if (step != STEP_CONTINUE)
		contents_show_figures(contents);
	/* Some readers reorder records of equal time that come out of compressed data. */
	batcher_submit(contents->config.batcher, step, contents->synthesizing, &contents->note);
	contents->is_checkpointed = step == STEP_CHECKPOINT;
	if (step == STEP_ROTATE)
		contents->note = (struct file_note){ .sequence = contents->note.sequence + 1 };
}

/* Gives the worker what it needs for a record that has just been added to the open batch. */
static void add_maps(struct contents *contents, struct perf_event_header *record)
{
	struct batch_maps *maps = batcher_maps(contents->config.batcher);
	struct mapped_binary *binary = task_table_attachment(contents->table, record);

	if (binary)
		note_status(contents, batch_maps_add_mapping(maps, contents->config.binaries,
							     (struct batch_mapping){ record, binary }));
	if (!contents->needs_view || (record->type != PERF_RECORD_SAMPLE && record->type != RECORD_CALLCHAIN_DEFERRED))
		return;
	note_status(contents, batch_maps_add_view(maps, contents->table, batcher_count(contents->config.batcher) - 1));
	contents->needs_view = false;
	if (batch_maps_view_count(maps) == BATCH_MAX_VIEWS)
		contents->room->records = 0;
}

/* Returns the record's copy, or NULL if it needs none. The status says whether it was added. */
static struct perf_event_header *append(struct contents *contents, const struct perf_event_header *record, bool in_lane)
{
	struct batch_room *room = contents->room;

	if (!contents_has_room(contents, record->size)) {
		contents_submit(contents, STEP_CONTINUE);
		contents_open_batch(contents, contents->synthesizing ? contents->config.batch_bytes : record->size);
	}
	if (!room->next)
		return NULL;

	struct perf_event_header *copy = in_lane ? NULL : batcher_copy(contents->config.batcher, record);
	*room->next++ = in_lane ? record : copy;
	room->records--;
	room->bytes -= record->size;
	if (contents->config.binaries || contents->needs_view)
		add_maps(contents, (struct perf_event_header *)room->next[-1]);
	return copy;
}

void contents_preview(struct contents *contents, struct item item)
{
	if (item.tag != TAG_SYNTHESIZED)
		record_drop_foreign_flag((struct perf_event_header *)item.record, contents->config.tracking);
	if (contents->config.binaries)
		binaries_note(contents->config.binaries, item.record, item.time_ns, false);
}

void contents_tend(struct contents *contents, uint64_t time_ns)
{
	if (time_ns)
		note_status(contents, task_table_advance(contents->table, time_ns));
	if (contents->config.binaries)
		binaries_tend(contents->config.binaries);
}

static int take_made_up(void *context, const struct perf_event_header *record)
{
	struct contents *contents = context;

	append(contents, record, false);
	return contents->status;
}

static struct record_sink sink_at(struct contents *contents, uint64_t time_ns)
{
	return (struct record_sink){ take_made_up, contents, contents->config.sample_type, { .time_ns = time_ns } };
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

void contents_synthesize(struct contents *contents, uint64_t time_ns)
{
	const struct record_sink sink = sink_at(contents, 0);

	if (!contents->warned_of_forgetting && task_table_usage(contents->table).forgotten) {
		contents->warned_of_forgetting = true;
		notify(contents->config.notifier, NOTE_WARNING,
		       "there are more tasks or mappings than the task table holds, so some samples may lack names; "
		       "record fewer tasks, or without -d");
	}
	contents->synthesizing = true;
	contents->is_checkpointed = false;

	int rc = emit_time_conversion(contents->config.clock, &sink);
	if (rc == 0)
		rc = task_table_emit(contents->table, time_ns, &sink);
	note_status(contents, rc);
	contents_submit(contents, STEP_CHECKPOINT);
	contents->synthesizing = false;
}

/* Returns false for a record of a scan that newer records have overtaken. It keeps the time of its reading. */
static bool apply_to_table(struct contents *contents, struct item item)
{
	struct record_trailer trailer = { .time_ns = item.time_ns };

	if (item.tag == TAG_SYNTHESIZED) {
		record_trailer_read(item.record, contents->config.sample_type, &trailer);
		if (task_table_is_outdated(contents->table, item.record, trailer.time_ns))
			return false;
	}

	struct binaries *binaries = contents->config.binaries;
	struct mapped_binary *binary = binaries ? binaries_hold(binaries, item.record, trailer.time_ns) : NULL;
	const uint32_t type = item.record->type;

	note_status(contents, task_table_apply_attached(contents->table, item.record, trailer.time_ns, binary));
	if (binary)
		binaries_release(binaries, binary);
	contents->needs_view |= takes_views(contents) && (type == PERF_RECORD_MMAP || type == PERF_RECORD_MMAP2 ||
							  type == PERF_RECORD_FORK || type == PERF_RECORD_COMM);
	return true;
}

void contents_learn(struct contents *contents, struct item item)
{
	if (item.tag & TAG_SIDE_BAND)
		apply_to_table(contents, item);
}

static void add_counts(struct record_counts *counts, struct item item, bool late)
{
	counts->late += late;
	if (!(item.tag & TAG_SIDE_BAND)) {
		counts->samples++;
	} else if (item.record->type == PERF_RECORD_LOST_SAMPLES) {
		const uint64_t count = ((const struct record_lost_samples *)item.record)->count;

		*(item.tag & TAG_UNRECORDED ? &counts->lost_tracking : &counts->lost_samples) += count;
		counts->shed_samples += item.tag & TAG_SHED ? count : 0;
	} else {
		counts->throttled += item.record->type == PERF_RECORD_THROTTLE;
	}
}

void contents_add(struct contents *contents, struct item item)
{
	struct file_note *note = &contents->note;
	const bool is_side_band = item.tag & TAG_SIDE_BAND, is_recorded = !(item.tag & TAG_UNRECORDED);
	const bool late = is_recorded && item.time_ns < contents->newest_ns;

	if (is_side_band && !apply_to_table(contents, item))
		return;

	struct perf_event_header *copy = is_recorded ? append(contents, item.record, item.in_lane) : NULL;
	if (copy && item.tag == TAG_SYNTHESIZED)
		record_set_time(copy, contents->config.sample_type, item.time_ns);
	add_counts(&note->counts, item, late);
	add_counts(&contents->lanes[tag_lane(item.tag)], item, late);
	if (is_recorded)
		contents->newest_ns = max_u64(contents->newest_ns, item.time_ns);
	if (!is_side_band) {
		note->first_ns = note->first_ns ? min_u64(note->first_ns, item.time_ns) : item.time_ns;
		note->last_ns = max_u64(note->last_ns, item.time_ns);
	} else if (contents->config.has_stack_dumps) {
		const struct record_sink sink = sink_at(contents, contents->newest_ns);

		task_table_cover_old_maps(contents->table, item.record, &sink);
	}
}

size_t contents_add_samples(struct contents *contents, const struct lane_entry *const *entries, size_t count,
			    uint64_t before_ns)
{
	struct record_counts *const lanes = contents->lanes;
	struct batch_room room = *contents->room;
	uint64_t newest_ns = contents->newest_ns;
	size_t done = 0;

	count = contents->note.first_ns && !contents->needs_view ? min_u64(count, room.records) : 0;
	for (; done < count; done++) {
		const struct lane_entry entry = *entries[done];

		__builtin_prefetch(entries[done + MERGE_LOOK_AHEAD]);
		if (UNLIKELY(entry.time_ns < newest_ns) || UNLIKELY(entry.tag & (TAG_SIDE_BAND | TAG_UNRECORDED)) ||
		    UNLIKELY(entry.time_ns >= before_ns) || UNLIKELY(room.bytes < lane_entry_size(&entry)))
			break;
		newest_ns = entry.time_ns;
		lanes[tag_lane(entry.tag)].samples++;
		room.next[done] = lane_entry_data(entries[done]);
		room.bytes -= lane_entry_size(&entry);
	}
	if (done) {
		*contents->room = (struct batch_room){ room.next + done, room.records - done, room.bytes };
		contents->note.counts.samples += done;
		contents->newest_ns = contents->note.last_ns = newest_ns;
	}
	return done;
}

void contents_count_dropped(struct contents *contents, struct item item)
{
	if (item.tag & TAG_SIDE_BAND)
		add_counts(&contents->lanes[tag_lane(item.tag)], item, false);
	else
		contents->figures.dropped_samples++;
}

void contents_count_expired(struct contents *contents, uint64_t samples)
{
	contents->note.expired_samples += samples;
	contents->figures.expired_samples += samples;
}

void contents_show_figures(struct contents *contents)
{
	contents->figures.time_ns = record_clock_now(contents->config.clock);
	pthread_mutex_lock(&contents->lock);
	memcpy(contents->shown_lanes, contents->lanes, contents->config.lane_count * sizeof(*contents->lanes));
	contents->shown = contents->figures;
	pthread_mutex_unlock(&contents->lock);
}

struct contents_figures contents_figures(struct contents *contents, struct record_counts *lanes)
{
	pthread_mutex_lock(&contents->lock);
	memcpy(lanes, contents->shown_lanes, contents->config.lane_count * sizeof(*lanes));
	const struct contents_figures figures = contents->shown;
	pthread_mutex_unlock(&contents->lock);
	return figures;
}
