#include "core/pipeline.h"

#include "core/budget.h"
#include "core/merger/merger.h"

#include <inttypes.h>
#include <stdlib.h>

#define DEFAULT_LEVEL 1
#define FILE_FLUSH_PERIOD_NS (850 * NS_PER_MS) /* with time to spare for "a kill loses one second at most" */
#define STREAM_FLUSH_PERIOD_NS (40 * NS_PER_MS)
#define BUILD_ID_WAIT_NS (10 * NS_PER_MS)
#define LAST_BUILD_ID_WAIT_NS (40 * NS_PER_MS) /* no later file will have what this one misses */

/* Nice levels gained, where that is allowed. A reader has only its ring's time to spare; the rest have the lanes'. */
#define READER_BOOST 15
#define STAGE_BOOST 10

struct pipeline {
	struct pipeline_config config;
	struct budget budget;
	struct cpu_set allowed_cpus;
	uint64_t sample_type;
	bool stream, compressed;

	struct doorbell bell; /* the merger's */
	struct schedule schedule;
	struct pool *lane_pool;
	struct reader **readers;
	struct scanner *scanner;
	struct module_watch *modules;
	struct build_ids *build_ids;
	struct writer *writer;
	struct emitter *emitter;
	struct flight *flight;
	struct merger *merger;

	uint64_t start_ns, stop_ns; /* 0 until they come */
	_Atomic bool finished;
	struct record_counts *lane_counts;
	struct cpu_stats *cpu_stats;
};

static void pass_on_begun(void *context)
{
	const struct pipeline_listener *listener = &((const struct pipeline *)context)->config.listener;

	if (listener->on_begun)
		listener->on_begun(listener->context);
}

static void pass_on_file(void *context, const struct file_report *report)
{
	const struct pipeline_listener *listener = &((const struct pipeline *)context)->config.listener;

	if (listener->on_file)
		listener->on_file(listener->context, report);
}

static void pass_on_failure(void *context, const struct error *error)
{
	const struct pipeline_listener *listener = &((const struct pipeline *)context)->config.listener;

	if (listener->on_failure)
		listener->on_failure(listener->context, error);
}

static void pass_on_early_end(void *context, enum emitter_state state)
{
	const struct pipeline_listener *listener = &((const struct pipeline *)context)->config.listener;
	struct error err;

	if (state == EMITTER_FAILED) {
		error_no_memory(&err);
		pass_on_failure(context, &err);
	} else if (listener->on_size_limit) {
		listener->on_size_limit(listener->context);
	}
}

static void finish_writing(void *context)
{
	struct pipeline *pipeline = context;
	const struct pipeline_listener *listener = &pipeline->config.listener;

	writer_finish(pipeline->writer);

	const uint64_t hurried = writer_progress(pipeline->writer).hurried_chunks;
	if (hurried && pipeline->config.output.level > DEFAULT_LEVEL)
		notify(pipeline->config.notifier, NOTE_WARNING,
		       "%" PRIu64
		       " chunks were compressed less than asked, to keep up; lower -z, or raise --buffer-size",
		       hurried);
	else if (hurried)
		notify(pipeline->config.notifier, NOTE_DETAIL, "%" PRIu64 " chunks were packed in haste, to keep up",
		       hurried);
	/* Release, paired with pipeline_stats(): the emitter's and the writer's figures are final. */
	atomic_store_explicit(&pipeline->finished, true, memory_order_release);
	if (listener->on_finished)
		listener->on_finished(listener->context);
}

/* No chunk is taken before pipeline_begin(), and by then the merger is known. */
static bool is_pressed(void *context)
{
	return merger_is_pressed(((const struct pipeline *)context)->merger);
}

static void write_build_ids(void *context, uint32_t sequence, bool last, struct buf *out)
{
	build_ids_write(((const struct pipeline *)context)->build_ids, sequence,
			last ? LAST_BUILD_ID_WAIT_NS : BUILD_ID_WAIT_NS, out);
}

static struct thread_priority priority_of(const struct pipeline *pipeline, int32_t boost)
{
	return (struct thread_priority){ .boost = boost, .realtime = pipeline->config.buffers.realtime_priority };
}

static int create_readers(struct pipeline *pipeline, struct error *err)
{
	const struct pipeline_config *config = &pipeline->config;
	const size_t pooled = pipeline->budget.pool_bytes / LANE_SEGMENT_BYTES;

	if (pooled && pool_create(&pipeline->lane_pool, pooled, LANE_SEGMENT_BYTES) < 0)
		return error_no_memory(err);
	for (uint32_t i = 0; i < config->source_count; i++) {
		const struct reader_config reader = {
			.source = config->sources[i],
			.lane_index = i,
			.lane_bytes = pipeline->budget.lane_bytes,
			.lane_most_bytes = BUDGET_LANE_BYTES,
			.lane_pool = pipeline->lane_pool,
			.events = config->events,
			.sample_type = pipeline->sample_type,
			.tag_events = config->suspect_count > 0,
			.never_shed = config->never_give_way,
			.clock = config->clock,
			.allowed_cpus = &pipeline->allowed_cpus,
			.priority = priority_of(pipeline, READER_BOOST),
			.merger_bell = &pipeline->bell,
		};

		if (reader_create(&pipeline->readers[i], &reader, err) < 0)
			return err->code;
	}
	return 0;
}

static int create_scanning(struct pipeline *pipeline, struct error *err)
{
	const struct pipeline_config *config = &pipeline->config;
	const struct scanner_config scanner = {
		.scope = *config->scan,
		.sample_type = pipeline->sample_type,
		.clock = config->clock,
		.merger_bell = &pipeline->bell,
		.notifier = config->notifier,
	};

	if (scanner_create(&pipeline->scanner, &scanner) < 0 ||
	    module_watch_create(&pipeline->modules, config->notifier) < 0)
		return error_no_memory(err);
	if (config->output.no_build_ids || pipeline->stream)
		return 0;
	return build_ids_create(&pipeline->build_ids, config->notifier, err);
}

static int create_writer(struct pipeline *pipeline, struct error *err)
{
	const struct pipeline_config *config = &pipeline->config;
	const struct writer_config writer = {
		.container = { .destination = config->destination,
			       .description = config->description,
			       .clock = config->clock,
			       .compressed = pipeline->compressed,
			       .level = config->output.level ? config->output.level : DEFAULT_LEVEL,
			       .chunk_bytes = pipeline->budget.chunk_bytes,
			       .write_build_ids = pipeline->build_ids ? write_build_ids : NULL,
			       .context = pipeline,
			       .notifier = config->notifier },
		.chunk_count = pipeline->budget.chunk_count,
		.worker_count = pipeline->budget.worker_count,
		.priority = priority_of(pipeline, STAGE_BOOST),
		.on_begun = pass_on_begun,
		.on_file = pass_on_file,
		.on_failure = pass_on_failure,
		.is_pressed = is_pressed,
	};

	return writer_create(&pipeline->writer, &writer, err);
}

static int create_emitter(struct pipeline *pipeline)
{
	const struct pipeline_config *config = &pipeline->config;
	const struct emitter_config emitter = {
		.writer = pipeline->writer,
		.chunk_bytes = pipeline->budget.chunk_bytes,
		.stream = pipeline->stream,
		.file_bytes = config->rotation.file_bytes,
		.raw_bytes = config->rotation.raw_bytes,
		.max_bytes = config->output.max_bytes,
		.lane_count = config->source_count,
		.sample_type = pipeline->sample_type,
		/* A perf from before 5.19 dies of that record. A kernel that counts losses is newer, and so is its
		   perf. */
		.mark_init = config->events[0].attr.read_format & READ_FORMAT_LOST,
		.build_ids = pipeline->build_ids,
		.clock = config->clock,
		.suspects = config->suspects,
		.suspect_count = config->suspect_count,
		.notifier = config->notifier,
	};

	return emitter_create(&pipeline->emitter, &emitter);
}

static int create_flight(struct pipeline *pipeline)
{
	const struct pipeline_config *config = &pipeline->config;
	struct flight_config flight = {
		.emitter = pipeline->emitter,
		.readers = pipeline->readers,
		.reader_count = config->source_count,
		.history_bytes = pipeline->budget.history_bytes,
		.keep_all = pipeline->stream,
		.clock = config->clock,
		.bell = &pipeline->bell,
	};

	for (const struct event *event = config->events; event < config->events + config->event_count; event++)
		flight.keep_all |=
			event->role == EVENT_SAMPLING && event->attr.sample_period && !event->attr.write_backward;
	return flight_create(&pipeline->flight, &flight);
}

static int build(struct pipeline *pipeline, struct error *err)
{
	const struct pipeline_config *config = &pipeline->config;
	const bool flight = config->sources[0].backward_ring.page;
	const struct budget *budget = &pipeline->budget;

	thread_get_cpus(&pipeline->allowed_cpus);
	if (budget_plan(&pipeline->budget, config->buffers.total_bytes, config->source_count,
			cpu_set_count(&pipeline->allowed_cpus), flight, err) < 0)
		return err->code;
	notify(config->notifier, NOTE_DETAIL,
	       "buffers of up to %" PRIu64 " KiB: %zu lanes of %zu KiB, %zu chunks of %zu KiB",
	       budget->total_bytes / KIB, config->source_count, (size_t)(budget->lane_bytes / KIB), budget->chunk_count,
	       (size_t)(budget->chunk_bytes / KIB));

	pipeline->readers = calloc(config->source_count, sizeof(struct reader *));
	pipeline->lane_counts = calloc(config->source_count, sizeof(*pipeline->lane_counts));
	pipeline->cpu_stats = calloc(config->source_count, sizeof(*pipeline->cpu_stats));
	if (!pipeline->readers || !pipeline->lane_counts || !pipeline->cpu_stats)
		return error_no_memory(err);
	if (create_readers(pipeline, err) < 0 || (config->scan && create_scanning(pipeline, err) < 0) ||
	    create_writer(pipeline, err) < 0)
		return err->code;
	if (create_emitter(pipeline) < 0 || (flight && create_flight(pipeline) < 0))
		return error_no_memory(err);
	return 0;
}

int pipeline_create(struct pipeline **out, const struct pipeline_config *config, struct error *err)
{
	struct pipeline *pipeline = calloc(1, sizeof(*pipeline));

	if (!pipeline)
		return error_no_memory(err);
	pipeline->config = *config;
	pipeline->sample_type = config->events[0].attr.sample_type;
	pipeline->stream = destination_is_stream(config->destination);
	pipeline->compressed = config->output.compress == COMPRESS_ALWAYS ||
			       (config->output.compress == COMPRESS_AUTO && !pipeline->stream);
	schedule_init(&pipeline->schedule, config->rotation.period_ns);
	if (build(pipeline, err) < 0) {
		pipeline_destroy(pipeline);
		return err->code;
	}
	*out = pipeline;
	return 0;
}

int pipeline_add_id(struct pipeline *pipeline, size_t source, uint64_t id, size_t event, uint64_t file_id,
		    struct error *err)
{
	return reader_add_id(pipeline->readers[source], id, event, file_id) < 0 ? error_no_memory(err) : 0;
}

int pipeline_run(struct pipeline *pipeline, struct error *err)
{
	const struct pipeline_config *config = &pipeline->config;
	const struct merger_config merger = {
		.readers = pipeline->readers,
		.sources = config->sources,
		.reader_count = config->source_count,
		.scanner = pipeline->scanner,
		.modules = pipeline->modules,
		.flight = pipeline->flight,
		.emitter = pipeline->emitter,
		.schedule = &pipeline->schedule,
		.bell = &pipeline->bell,
		.clock = config->clock,
		.sample_type = pipeline->sample_type,
		.loss_counters = config->loss_counters,
		.flush_period_ns = pipeline->stream ? STREAM_FLUSH_PERIOD_NS : FILE_FLUSH_PERIOD_NS,
		.never_hurry = config->never_give_way,
		.priority = priority_of(pipeline, STAGE_BOOST),
		.notifier = config->notifier,
		.on_early_end = pass_on_early_end,
		.on_done = finish_writing,
		.context = pipeline,
	};

	for (size_t i = 0; i < config->source_count; i++)
		if (reader_start(pipeline->readers[i], err) < 0)
			return err->code;
	if (merger_start(&pipeline->merger, &merger, err) < 0)
		return err->code;
	return pipeline->scanner && scanner_scan_first(pipeline->scanner) < 0 ? error_no_memory(err) : 0;
}

void pipeline_mark_start(struct pipeline *pipeline)
{
	pipeline->start_ns = record_clock_now(pipeline->config.clock);
	schedule_order_start(&pipeline->schedule, pipeline->start_ns);
}

void pipeline_begin(struct pipeline *pipeline)
{
	schedule_order_release(&pipeline->schedule);
	doorbell_ring(&pipeline->bell);
}

void pipeline_rotate(struct pipeline *pipeline)
{
	schedule_order_rotation(&pipeline->schedule, record_clock_now(pipeline->config.clock));
	doorbell_ring(&pipeline->bell);
}

void pipeline_rescan(struct pipeline *pipeline)
{
	if (pipeline->scanner)
		scanner_want_repair(pipeline->scanner);
	doorbell_ring(&pipeline->bell);
}

void pipeline_stop(struct pipeline *pipeline)
{
	if (pipeline->stop_ns)
		return;
	pipeline->stop_ns = record_clock_now(pipeline->config.clock);
	schedule_order_stop(&pipeline->schedule, pipeline->stop_ns);
	doorbell_ring(&pipeline->bell);
}

void pipeline_abandon(struct pipeline *pipeline)
{
	writer_abandon(pipeline->writer);
}

struct pipeline_costs pipeline_wait(struct pipeline *pipeline)
{
	const size_t count = pipeline->config.source_count;
	struct pipeline_costs costs = { 0 };

	if (!pipeline->merger)
		return costs;
	pipeline_stop(pipeline);
	costs.merge_ns = merger_join(pipeline->merger);
	for (size_t i = 0; i < count; i++)
		reader_dismiss(pipeline->readers[i]);
	for (size_t i = 0; i < count; i++)
		costs.read_ns += reader_join(pipeline->readers[i]);

	const struct writer_progress progress = writer_progress(pipeline->writer);
	costs.merge_ns -= progress.caller_cpu_ns;
	costs.compress_ns = progress.compress_cpu_ns;
	costs.write_ns = progress.write_cpu_ns;
	return costs;
}

static void add_counts(struct record_counts *sum, const struct record_counts *part)
{
	sum->samples += part->samples;
	sum->lost_samples += part->lost_samples;
	sum->shed_samples += part->shed_samples;
	sum->lost_tracking += part->lost_tracking;
	sum->late += part->late;
	sum->throttled += part->throttled;
}

void pipeline_stats(struct pipeline *pipeline, struct run_stats *stats)
{
	const struct pipeline_config *config = &pipeline->config;
	/* Acquire, paired with finish_writing(). */
	const bool finished = atomic_load_explicit(&pipeline->finished, memory_order_acquire);
	const struct writer_progress progress = writer_progress(pipeline->writer);
	const struct merger_figures figures =
		pipeline->merger ? merger_figures(pipeline->merger) : (struct merger_figures){ 0 };
	const struct emitter_figures emitted = emitter_read_figures(pipeline->emitter, pipeline->lane_counts);
	const uint64_t end_ns = pipeline->stop_ns ? pipeline->stop_ns : record_clock_now(config->clock);

	*stats = (struct run_stats){
		.elapsed_ns = pipeline->start_ns ? end_ns - pipeline->start_ns : 0,
		.counted_ns =
			pipeline->start_ns ? sub_or_zero(min_u64(emitted.time_ns, end_ns), pipeline->start_ns) : 0,
		.unwritten_samples = emitted.dropped_samples,
		.expired_samples = figures.expired_samples,
		.skipped_ticks = figures.skipped_ticks,
		.loss_is_mixed = figures.loss_is_mixed,
		.files = progress.files,
		.bytes = progress.bytes,
		.raw_bytes = progress.raw_bytes,
		.live_bytes = progress.live_bytes,
		.streamed_bytes = progress.streamed_bytes,
		.compressed = pipeline->compressed,
		.cpus = pipeline->cpu_stats,
		.cpu_count = config->source_count,
	};
	for (size_t i = 0; i < config->source_count; i++) {
		pipeline->cpu_stats[i] = (struct cpu_stats){ config->sources[i].cpu, pipeline->lane_counts[i] };
		add_counts(&stats->counts, &pipeline->lane_counts[i]);
	}
	if (finished) {
		stats->unwritten_samples += stats->counts.samples - progress.samples;
		stats->counts.samples = progress.samples;
	}
}

bool pipeline_destroy(struct pipeline *pipeline)
{
	if (!pipeline)
		return true;
	pipeline_wait(pipeline);
	if (!writer_destroy(pipeline->writer))
		return false;
	merger_destroy(pipeline->merger);
	flight_destroy(pipeline->flight);
	emitter_destroy(pipeline->emitter);
	build_ids_destroy(pipeline->build_ids);
	module_watch_destroy(pipeline->modules);
	scanner_destroy(pipeline->scanner);
	for (size_t i = 0; pipeline->readers && i < pipeline->config.source_count; i++)
		reader_destroy(pipeline->readers[i]);
	pool_destroy(pipeline->lane_pool);
	schedule_free(&pipeline->schedule);
	free(pipeline->readers);
	free(pipeline->lane_counts);
	free(pipeline->cpu_stats);
	free(pipeline);
	return true;
}
