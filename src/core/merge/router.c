#include "core/merge/router.h"

#include "core/merge/dedup.h"
#include "core/merge/waits/frames.h"

#include <errno.h>
#include <stdlib.h>

enum router_state {
	ROUTER_WAITING, /* for the start */
	ROUTER_WRITING,
	ROUTER_ENDED, /* perhaps early, at the size limit or a failure; then records are only counted */
};

struct router {
	struct router_config config;
	enum router_state state;
	struct dedup dedup;
	uint64_t newest_ns; /* of the records taken, or the last cut */
	uint64_t cut_ns;    /* the next that the rotation plans */
	uint64_t file_from_ns, horizon_ns;

	struct waits *waits; /* or NULL */
	uint64_t step_ns;    /* the next of their schedule */
	struct frame_naming frame_naming;
};

static struct item item_of(const struct lane_entry *entry, bool in_lane)
{
	return (struct item){ lane_entry_data(entry), entry->time_ns, entry->tag, in_lane };
}

static void end_recording(struct router *router)
{
	if (router->state == ROUTER_WRITING)
		contents_submit(router->config.contents, STEP_FINISH);
	router->state = ROUTER_ENDED;
}

static void end_at_size_limit(struct router *router)
{
	const struct output_listener *listener = router->config.listener;

	end_recording(router);
	if (listener->on_size_limit)
		listener->on_size_limit(listener->context);
}

/* Ends the recording if something has failed. The writer has told the listener of its own failure. */
static bool is_writing(struct router *router)
{
	const struct output_listener *listener = router->config.listener;
	const bool lacks_memory = router->dedup.failed || (router->waits && waits_failed(router->waits));
	const int status = lacks_memory ? -ENOMEM : contents_status(router->config.contents);
	struct error err;

	if (UNLIKELY(status < 0) && router->state != ROUTER_ENDED) {
		end_recording(router);
		error_no_memory(&err);
		if (status == -ENOMEM && listener->on_failure)
			listener->on_failure(listener->context, &err);
	}
	return router->state == ROUTER_WRITING;
}

static void synthesize(struct router *router, uint64_t time_ns)
{
	struct router_config *config = &router->config;

	if (!is_writing(router) || (config->stream && contents_raw_bytes(config->contents)))
		return;
	router->frame_naming = (struct frame_naming){ 0 };
	contents_synthesize(config->contents, time_ns);
	size_limits_begin_file(&config->limits, config->batcher, contents_raw_bytes(config->contents));
}

static struct size_verdict judge_sizes(struct router *router, size_t record_bytes)
{
	struct router_config *config = &router->config;

	contents_submit(config->contents, STEP_CONTINUE);
	return size_limits_judge(&config->limits, config->batcher, contents_raw_bytes(config->contents), record_bytes);
}

/* A file without a sample takes room too, so the limit on the run is checked here as well. */
static void end_file(struct router *router)
{
	const struct router_config *config = &router->config;

	if (!is_writing(router))
		return;
	if (!config->stream && config->limits.run_bytes && judge_sizes(router, 1).run_is_full)
		end_at_size_limit(router);
	else
		contents_submit(config->contents, config->stream ? STEP_CHECKPOINT : STEP_ROTATE);
}

static bool is_wait(const struct router *router, uint32_t tag)
{
	return router->waits && waits_own(router->waits, tag);
}

static int take_frame_name(void *context, const struct perf_event_header *record)
{
	struct router *router = context;
	struct record_trailer trailer;

	record_trailer_read(record, router->config.sample_type, &trailer);

	const struct item item = { record, trailer.time_ns, TAG_SIDE_BAND, false };
	if (router->state == ROUTER_WAITING)
		contents_learn(router->config.contents, item);
	else
		contents_add(router->config.contents, item);
	return 0;
}

static void name_frames(struct router *router, uint64_t time_ns)
{
	wait_frames_name(
		&(struct record_sink){ take_frame_name, router, router->config.sample_type, { .time_ns = time_ns } });
}

static void add_or_count(struct router *router, struct item item)
{
	if (is_wait(router, item.tag) && is_writing(router) &&
	    wait_frames_need_names(&router->frame_naming, waits_attr(router->waits, item.tag), item.record))
		name_frames(router, item.time_ns);
	if (is_writing(router))
		contents_add(router->config.contents, item);
	else
		contents_count_dropped(router->config.contents, item);
}

/* NOLINTBEGIN(misc-no-recursion): see take_notice() */
static void take_notices(struct router *router, bool wait);

static void split_waits(struct router *router, uint64_t time_ns)
{
	struct router_config *config = &router->config;

	contents_submit(config->contents, STEP_CONTINUE);
	size_limits_begin_closing(&config->limits, config->batcher, contents_raw_bytes(config->contents));
	waits_split(router->waits, time_ns);
	contents_submit(config->contents, STEP_CONTINUE);
	size_limits_end_closing(&config->limits, config->batcher, contents_raw_bytes(config->contents));
}

/* Before a file ends for its size, just before time_ns. With a history, the waits are far ahead of the files. */
static void settle_file(struct router *router, uint64_t time_ns)
{
	if (router->config.flight)
		return;
	take_notices(router, true);
	if (router->waits)
		split_waits(router, max_u64(time_ns - 1, contents_newest_ns(router->config.contents)));
}

/*
 * Opens a batch if the record needs one. With `may_cut`, it first ends a file that is full, but never between two
 * records of one time.
 */
static void make_room(struct router *router, uint64_t time_ns, size_t record_bytes, bool may_cut)
{
	struct contents *contents = router->config.contents;

	if (!is_writing(router) || contents_has_room(contents, record_bytes))
		return;

	struct size_verdict verdict = judge_sizes(router, record_bytes);
	if (may_cut && verdict.file_is_full && !verdict.run_is_full && time_ns > contents_newest_ns(contents)) {
		settle_file(router, time_ns);
		end_file(router);
		synthesize(router, time_ns);
		verdict = judge_sizes(router, record_bytes);
		verdict.run_is_full = false; /* end_file() has just said so */
	}
	if (may_cut && is_writing(router) && verdict.run_is_full) {
		if (router->waits)
			settle_file(router, time_ns);
		end_at_size_limit(router);
	}
	if (is_writing(router))
		contents_open_batch(contents, verdict.room_bytes);
}

static void write_item(struct router *router, struct item item)
{
	make_room(router, item.time_ns, item.record->size, true);
	add_or_count(router, item);
}

/* For a record that leaves the history or a backward ring. Unless it is needed, it only teaches the task table. */
static void write_held(struct router *router, const struct lane_entry *entry, bool is_needed)
{
	const struct item item = item_of(entry, false);

	if (!is_wait(router, item.tag) && dedup_drops(&router->dedup, entry))
		return;
	if (is_needed)
		write_item(router, item);
	else
		contents_learn(router->config.contents, item);
}

static void remember(struct router *router, struct item item)
{
	const struct router_config *config = &router->config;

	while (!flight_remember(config->flight, item.record, item.time_ns, item.tag)) {
		const struct lane_entry *oldest = flight_take_oldest(config->flight, TIME_NEVER);

		if (oldest)
			write_held(router, oldest, config->writes_history);
	}
}

/* A notice causes no cut by size, and with a history such a cut asks for no notice. So neither leads back to itself. */
static void take_notice(struct router *router, struct perf_event_header *record, uint32_t tag)
{
	const struct item item = { record, router->newest_ns, tag, false };

	record_set_time(record, router->config.sample_type, item.time_ns);
	if (router->config.flight && !(tag & TAG_UNRECORDED))
		remember(router, item);
	else
		add_or_count(router, item);
}

/* With `wait`, the losses so far are counted first, so that they end up in the file in which they happened. */
static void take_notices(struct router *router, bool wait)
{
	uint32_t tag;

	for (struct perf_event_header *record;
	     (record = housekeeper_next_notice(router->config.housekeeper, wait, &tag));)
		take_notice(router, record, tag);
}

/* NOLINTEND(misc-no-recursion) */

static void dump(struct router *router, uint64_t until_ns)
{
	const struct router_config *config = &router->config;
	struct dump_start start = flight_begin_dump(config->flight, router->file_from_ns, until_ns);
	const struct lane_entry **entries;

	contents_count_expired(config->contents, start.expired_samples);
	if (!config->writes_history) {
		for (const struct lane_entry *entry; (entry = flight_take_unneeded(config->flight, &start.oldest_ns));)
			write_held(router, entry, false);
		synthesize(router, start.oldest_ns);
	}
	for (size_t count; (count = flight_pull(config->flight, &entries));)
		for (size_t i = 0; i < count; i++)
			write_held(router, entries[i], true);
}

static void begin_recording(struct router *router, uint64_t time_ns)
{
	if (router->waits) {
		name_frames(router, 0);
		waits_start(router->waits, time_ns);
	}
	router->state = ROUTER_WRITING;
	housekeeper_begin(router->config.housekeeper);
}

/* Gives the file all that is still due to it before time_ns, and ends it. */
static void rotate(struct router *router, uint64_t time_ns)
{
	take_notices(router, true);
	if (router->config.flight) {
		if (router->waits)
			waits_split(router->waits, time_ns - 1);
		dump(router, time_ns);
	} else if (router->waits) {
		split_waits(router, time_ns - 1);
	}
	end_file(router);
}

static void cut(struct router *router, uint64_t time_ns)
{
	if (router->state == ROUTER_WAITING)
		begin_recording(router, time_ns);
	else
		rotate(router, time_ns);
	/* Only a dump knows how far back its file goes, and so which tasks it opens with. */
	if (router->config.flight && !router->config.writes_history)
		router_flush(router, true);
	else
		synthesize(router, time_ns);
	router->newest_ns = router->file_from_ns = time_ns;
}

uint64_t router_next_cut_ns(const struct router *router)
{
	/* An order can arrive when the stream has already passed its time. */
	return max_u64(router->cut_ns, router->newest_ns + 1);
}

/* Makes every cut that is due before a record, or a horizon, at time_ns. */
static void make_due_cuts(struct router *router, uint64_t time_ns)
{
	while (router->cut_ns != TIME_NEVER && router_next_cut_ns(router) <= time_ns) {
		cut(router, router_next_cut_ns(router));
		rotation_cut_made(router->config.rotation, time_ns);
		router->cut_ns = rotation_next_cut(router->config.rotation);
	}
}

/* Takes the steps of the waits' schedule that are due, each after the cuts before it. */
static void take_due_steps(struct router *router, uint64_t time_ns)
{
	while (router->step_ns != TIME_NEVER && router->step_ns <= time_ns) {
		make_due_cuts(router, router->step_ns);
		waits_step(router->waits, wait_schedule_take(router->config.wait_schedule),
			   max_u64(router->step_ns, router->newest_ns));
		router->step_ns = wait_schedule_next_ns(router->config.wait_schedule);
	}
}

/* To the task table alone before the start; after it, to the history or else the file. */
static void deliver(struct router *router, const struct lane_entry *entry, struct item item)
{
	const struct router_config *config = &router->config;

	if (item.tag & TAG_SIDE_BAND) {
		contents_preview(config->contents, item);
		if (item.record->type == PERF_RECORD_LOST)
			housekeeper_note_lost(config->housekeeper, tag_lane(item.tag),
					      ((const struct record_lost *)item.record)->count,
					      router->state == ROUTER_WAITING);
	}
	if (router->state == ROUTER_WAITING) {
		/* Without a history, router_take() has dropped the second copies. */
		if (!config->flight || !dedup_drops(&router->dedup, entry))
			contents_learn(config->contents, item);
	} else if (config->flight) {
		remember(router, item);
	} else {
		write_item(router, item);
	}
}

static void route(struct router *router, const struct lane_entry *entry)
{
	const struct router_config *config = &router->config;
	struct item item = item_of(entry, entry->tag != TAG_SYNTHESIZED);

	take_due_steps(router, item.time_ns);
	make_due_cuts(router, item.time_ns);
	/* Nothing waits for a later scan of /proc, so its records may come after their time. */
	if (item.tag == TAG_SYNTHESIZED)
		item.time_ns = max_u64(item.time_ns, router->newest_ns);
	if (item.tag & TAG_TRIGGER) {
		rotation_note_trigger(config->rotation, item.time_ns);
		router->cut_ns = rotation_next_cut(config->rotation);
	}
	if (router->waits)
		waits_take(router->waits, entry, max_u64(item.time_ns, router->newest_ns));
	if (item.tag == TAG_SYNTHESIZED && item.record->type == RECORD_THREAD_STATE)
		item.tag |= TAG_UNRECORDED;
	if (!(item.tag & TAG_UNRECORDED))
		deliver(router, entry, item);
	router->newest_ns = max_u64(router->newest_ns, item.time_ns);
}

static void prepare_for_wait(void *context, uint64_t time_ns, size_t record_bytes)
{
	struct router *router = context;

	if (!router->config.flight)
		make_room(router, time_ns, record_bytes, true);
}

static void take_wait(void *context, const struct perf_event_header *sample, uint64_t time_ns, uint32_t tag)
{
	struct router *router = context;
	const struct item item = { sample, time_ns, tag, false };

	if (router->config.flight) {
		remember(router, item);
	} else {
		make_room(router, time_ns, sample->size, false);
		add_or_count(router, item);
	}
	router->newest_ns = max_u64(router->newest_ns, time_ns);
}

int router_create(struct router **out, const struct router_config *config)
{
	struct router *router = calloc(1, sizeof(*router));

	if (!router)
		return -ENOMEM;
	*router = (struct router){
		.config = *config, .dedup.sample_type = config->sample_type, .cut_ns = TIME_NEVER, .step_ns = TIME_NEVER
	};

	const struct wait_sink sink = { prepare_for_wait, take_wait, router };
	int rc = config->waits ? waits_create(&router->waits, config->waits, sink) : 0;

	for (size_t i = 0; rc == 0 && i < config->suspect_count; i++)
		rc = dedup_suspect(&router->dedup, config->suspects[i]);
	if (rc < 0) {
		router_destroy(router);
		return rc;
	}
	*out = router;
	return 0;
}

void router_destroy(struct router *router)
{
	if (!router)
		return;
	dedup_free(&router->dedup);
	waits_destroy(router->waits);
	free(router);
}

struct rotation_orders router_begin_round(struct router *router)
{
	const struct rotation_orders orders = rotation_refresh(router->config.rotation);

	router->cut_ns = rotation_next_cut(router->config.rotation);
	if (router->waits) {
		/* The scan brings back the threads that sleep on after a gap. */
		if (wait_schedule_refresh(router->config.wait_schedule))
			housekeeper_want_repair(router->config.housekeeper);
		router->step_ns = wait_schedule_next_ns(router->config.wait_schedule);
	}
	housekeeper_lend_table(router->config.housekeeper, contents_table(router->config.contents));
	take_notices(router, false);
	return orders;
}

void router_take(struct router *router, const struct lane_entry **entries, size_t count)
{
	struct contents *contents = router->config.contents;

	/* With a history, write_held() does this, when the backward rings' records are in their places too. */
	if (!router->config.flight)
		count = dedup_filter(&router->dedup, entries, count);
	for (size_t done = 0; done < count;) {
		if (!router->config.flight && router->state == ROUTER_WRITING) {
			done += contents_add_samples(contents, entries + done, count - done,
						     min_u64(router->cut_ns, router->step_ns));
			router->newest_ns = max_u64(router->newest_ns, contents_newest_ns(contents));
		}
		if (done < count)
			route(router, entries[done++]);
	}
	if (router->waits)
		waits_keep_stacks(router->waits);
}

void router_end_round(struct router *router, uint64_t horizon_ns)
{
	router->horizon_ns = horizon_ns;
	take_due_steps(router, horizon_ns);
	make_due_cuts(router, horizon_ns);
	is_writing(router);
}

void router_flush(struct router *router, bool checkpoint)
{
	if (is_writing(router))
		contents_submit(router->config.contents, checkpoint ? STEP_CHECKPOINT : STEP_CONTINUE);
	if (!checkpoint)
		return;
	contents_show_figures(router->config.contents);
	/* With a history, the table is as of its oldest record. */
	contents_tend(router->config.contents, router->config.flight ? 0 : router->horizon_ns);
}

void router_finish(struct router *router, const struct buf *last_records)
{
	housekeeper_close(router->config.housekeeper);
	if (router->state != ROUTER_WAITING) {
		take_notices(router, true);
		for (size_t at = 0; last_records && at < last_records->size;) {
			struct perf_event_header *record = (void *)(last_records->data + at);

			take_notice(router, record, TAG_SIDE_BAND);
			at += record->size;
		}
		if (router->config.flight)
			dump(router, TIME_NEVER);
	}
	is_writing(router);
	end_recording(router);
	contents_show_figures(router->config.contents);
}
