#include "core/pipeline.h"

#include "core/budget.h"
#include "core/merge/merger.h"
#include "task/proc/bpf_features.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

#define FILE_FLUSH_PERIOD_NS (850 * NS_PER_MS) /* with time to spare for "a kill loses one second at most" */
#define STREAM_FLUSH_PERIOD_NS (40 * NS_PER_MS)
#define UNBUFFERED_FLUSH_PERIOD_NS (5 * NS_PER_MS)

struct pipeline {
	struct pipeline_config config;
	struct budget budget;
	struct cpu_set allowed_cpus;
	uint64_t sample_type;
	bool stream;
	int32_t level; /* zstd's; 0 for plain */

	struct doorbell bell; /* the merger's */
	struct housekeeping_signal housekeeping;
	struct rotation rotation;
	struct wait_schedule *wait_schedule; /* or NULL */
	struct reader **readers;
	struct naming naming;
	struct batch_queue *queue;
	struct writer *writer;
	struct workers *workers;
	struct horizon *horizon;
	struct batcher *batcher;
	struct contents *contents;
	struct flight *flight;
	struct housekeeper *housekeeper;
	struct router *router;
	struct merger *merger;

	uint64_t tracked_ns, start_ns, stop_ns; /* 0 until they come */
	_Atomic bool finished;
	struct record_counts *lane_counts;
	struct cpu_stats *cpu_stats;
};

static void finish_writing(void *context)
{
	struct pipeline *pipeline = context;
	const struct output_listener *listener = &pipeline->config.listener;
	const uint64_t hurried = workers_join(pipeline->workers).hurried_batches;

	writer_finish(pipeline->writer);
	if (hurried)
		notify(pipeline->config.notifier, NOTE_WARNING,
		       "%" PRIu64
		       " batches were compressed less than asked, to keep up; lower -z, or raise --buffer-size",
		       hurried);
	/* Release, paired with pipeline_stats(): the merger's and the writer's figures are final. */
	atomic_store_explicit(&pipeline->finished, true, memory_order_release);
	if (listener->on_finished)
		listener->on_finished(listener->context);
}

static void write_build_ids(void *context, uint32_t sequence, bool finished, struct buf *out)
{
	build_id_list_write(((struct naming *)context)->list, sequence, finished, out);
}

static void end_file(void *context, uint32_t sequence)
{
	binaries_end_file(((struct naming *)context)->binaries, sequence);
}

/* -r is for the readers. The other stages never need more than the lowest real-time priority. */
static struct thread_priority stage_priority(const struct pipeline *pipeline)
{
	const struct buffer_settings *buffers = &pipeline->config.buffers;

	return (struct thread_priority){ .boost = STAGE_BOOST,
					 .prefers_realtime = buffers->prefers_realtime || buffers->realtime_priority };
}

static bool has_flight(const struct pipeline *pipeline)
{
	return pipeline->config.sources[0].backward_ring.page;
}

/* Whether a flight recorder's forward stream is written whole. Waits age out of it, as samples do out of a ring. */
static bool writes_history(const struct pipeline *pipeline)
{
	const struct pipeline_config *config = &pipeline->config;

	for (const struct event *event = config->events; event < config->events + config->event_count; event++)
		if (event->role == EVENT_SAMPLING && event->attr.sample_period && !event->attr.write_backward &&
		    !event->is_off_cpu)
			return true;
	return pipeline->stream;
}

static bool has_stack_dumps(const struct pipeline_config *config)
{
	for (size_t i = 0; i < config->event_count; i++)
		if (config->events[i].attr.sample_type & PERF_SAMPLE_STACK_USER)
			return true;
	return false;
}

/* They can take megabytes, which no limit on size allows for. */
static bool stores_bpf_programs(const struct pipeline_config *config)
{
	const bool is_limited = config->output.max_bytes || config->rotation.file_bytes || config->rotation.raw_bytes;

	return config->scan && config->scan->options.bpf_programs && !is_limited;
}

static int create_readers(struct pipeline *pipeline, struct error *err)
{
	const struct pipeline_config *config = &pipeline->config;

	for (uint32_t i = 0; i < config->source_count; i++) {
		const struct reader_config reader = {
			.source = config->sources[i],
			.lane_index = i,
			.lane_bytes = pipeline->budget.lane_bytes,
			.events = config->events,
			.sample_type = pipeline->sample_type,
			.tag_events = config->suspect_count > 0,
			.never_shed = config->never_give_way,
			.gaps = config->waits ? wait_schedule_gaps(pipeline->wait_schedule, i) : NULL,
			.clock = config->clock,
			.allowed_cpus = &pipeline->allowed_cpus,
			.priority = { READER_BOOST, config->buffers.prefers_realtime,
				      config->buffers.realtime_priority },
			.merger_bell = &pipeline->bell,
			.housekeeping = &pipeline->housekeeping,
		};

		if (reader_create(&pipeline->readers[i], &reader, err) < 0)
			return err->code;
	}
	return horizon_create(&pipeline->horizon, pipeline->readers, config->source_count, config->samples_lag) < 0
		       ? error_no_memory(err)
		       : 0;
}

static int start_naming(struct pipeline *pipeline, uint64_t run_id, struct error *err)
{
	const struct pipeline_config *config = &pipeline->config;
	const struct binaries_config binaries = { .clock = config->clock,
						  .priority = stage_priority(pipeline),
						  .samples_lag = has_flight(pipeline),
						  .listener = config->symbols,
						  .store_dir = config->output.store_dir,
						  .rules_bytes = pipeline->budget.task_limits.mapping_bytes,
						  .notifier = config->notifier };
	struct naming *naming = &pipeline->naming;

	naming->notes_samples = config->symbols.on_sampled;
	naming->sample_type = pipeline->sample_type;
	if (naming_learn_events(naming, config->header_info) < 0 ||
	    (!config->output.no_build_ids && build_id_list_create(&naming->list, naming->notes_samples) < 0))
		return error_no_memory(err);
	if (config->symbols.on_run)
		config->symbols.on_run(config->symbols.context, run_id);
	return binaries_create(&naming->binaries, &binaries, err);
}

static int start_output(struct pipeline *pipeline, struct error *err)
{
	const struct pipeline_config *config = &pipeline->config;
	const struct budget *budget = &pipeline->budget;
	const uint64_t run_id = perf_data_choose_run_id();

	if (batch_queue_create(&pipeline->queue, budget->batch_count, budget->batch_bytes, &pipeline->bell) < 0)
		return error_no_memory(err);
	if (config->scan && (!config->output.no_build_ids || config->unwinds) &&
	    start_naming(pipeline, run_id, err) < 0)
		return err->code;

	const struct writer_config writer = {
		.perf_data = { .output_path = config->output_path,
			       .header_info = config->header_info,
			       .clock = config->clock,
			       .run_id = run_id,
			       .level = pipeline->level,
			       .batch_bytes = budget->batch_bytes,
			       .write_build_ids = pipeline->naming.list ? write_build_ids : NULL,
			       .on_file_end = pipeline->naming.binaries ? end_file : NULL,
			       .add_large_features = stores_bpf_programs(config) ? bpf_features_add : NULL,
			       .context = &pipeline->naming,
			       .notifier = config->notifier },
		.queue = pipeline->queue,
		.priority = stage_priority(pipeline),
		.listener = &config->listener,
	};
	const struct workers_config workers = { .queue = pipeline->queue,
						.naming = &pipeline->naming,
						.count = budget->worker_count,
						.batch_bytes = budget->batch_bytes,
						.level = pipeline->level,
						.stream = pipeline->stream,
						.unwinds = config->unwinds,
						.priority = stage_priority(pipeline) };
	if (writer_start(&pipeline->writer, &writer, err) < 0)
		return err->code;
	return workers_start(&pipeline->workers, &workers, err);
}

/* The merger's parts, from the output back. Returns 0 or -ENOMEM. */
static int create_contents(struct pipeline *pipeline)
{
	const struct pipeline_config *config = &pipeline->config;
	const struct budget *budget = &pipeline->budget;
	const struct batcher_config batcher = { .queue = pipeline->queue,
						.batch_count = budget->batch_count,
						.batch_bytes = budget->batch_bytes,
						.workers = pipeline->workers,
						.writer = pipeline->writer,
						.horizon = pipeline->horizon,
						.lane_count = config->source_count,
						.bell = &pipeline->bell,
						.never_hurry = config->never_give_way };
	const struct flight_config flight = { .readers = pipeline->readers,
					      .reader_count = config->source_count,
					      .history_bytes = budget->history_bytes,
					      .clock = config->clock,
					      .bell = &pipeline->bell };

	if (batcher_create(&pipeline->batcher, &batcher) < 0 ||
	    (has_flight(pipeline) && flight_create(&pipeline->flight, &flight) < 0))
		return -ENOMEM;

	const struct contents_config contents = {
		.batcher = pipeline->batcher,
		.batch_bytes = budget->batch_bytes,
		.lane_count = config->source_count,
		.sample_type = pipeline->sample_type,
		.has_stack_dumps = has_stack_dumps(config),
		.task_limits = budget->task_limits,
		.tracking = config->header_info->events[config->header_info->event_count - 1].attr,
		.binaries = pipeline->naming.binaries,
		.clock = config->clock,
		.notifier = config->notifier,
	};
	return contents_create(&pipeline->contents, &contents);
}

static int build(struct pipeline *pipeline, struct error *err)
{
	const struct pipeline_config *config = &pipeline->config;
	const struct budget *budget = &pipeline->budget;

	thread_get_cpus(&pipeline->allowed_cpus);

	const struct budget_needs needs = {
		config->buffers,      config->source_count, cpu_set_count(&pipeline->allowed_cpus),
		has_flight(pipeline), config->unwinds,	    pipeline->level
	};
	if (budget_plan(&pipeline->budget, &needs, err) < 0)
		return err->code;
	notify(config->notifier, NOTE_DETAIL,
	       "buffers of up to %" PRIu64 " KiB: %zu lanes of %zu KiB, %zu batches of %zu KiB",
	       budget->total_bytes / KIB, config->source_count, (size_t)(budget->lane_bytes / KIB), budget->batch_count,
	       (size_t)(budget->batch_bytes / KIB));

	pipeline->readers = calloc(config->source_count, sizeof(struct reader *));
	pipeline->lane_counts = calloc(config->source_count, sizeof(*pipeline->lane_counts));
	pipeline->cpu_stats = calloc(config->source_count, sizeof(*pipeline->cpu_stats));
	if (!pipeline->readers || !pipeline->lane_counts || !pipeline->cpu_stats ||
	    (config->waits && wait_schedule_create(&pipeline->wait_schedule, config->source_count) < 0))
		return error_no_memory(err);
	if (create_readers(pipeline, err) < 0 || start_output(pipeline, err) < 0)
		return err->code;
	return create_contents(pipeline) < 0 ? error_no_memory(err) : 0;
}

int pipeline_create(struct pipeline **out, const struct pipeline_config *config, struct error *err)
{
	struct pipeline *pipeline = calloc(1, sizeof(*pipeline));

	if (!pipeline)
		return error_no_memory(err);
	pipeline->config = *config;
	pipeline->sample_type = config->events[0].attr.sample_type;
	pipeline->stream = output_path_is_stream(config->output_path);
	pipeline->level =
		config->output.compress == COMPRESS_ALWAYS ? (int32_t)max_u64((uint64_t)config->output.level, 1) : 0;
	rotation_init(&pipeline->rotation, config->rotation.period_ns);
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

int pipeline_commit_ids(struct pipeline *pipeline, size_t source, struct error *err)
{
	return reader_commit_ids(pipeline->readers[source]) < 0 ? error_no_memory(err) : 0;
}

static int start_housekeeper(struct pipeline *pipeline, struct error *err)
{
	const struct pipeline_config *config = &pipeline->config;
	const struct housekeeper_config housekeeper = {
		.readers = pipeline->readers,
		.reader_count = config->source_count,
		.signal = &pipeline->housekeeping,
		.loss_counters = config->loss_counters,
		.rings_only_track = has_flight(pipeline) && !writes_history(pipeline) && !config->waits,
		.scan = config->scan,
		.sample_type = pipeline->sample_type,
		.clock = config->clock,
		.merger_bell = &pipeline->bell,
		.writer = pipeline->writer,
		.priority = stage_priority(pipeline),
		.listener = &config->listener,
		.notifier = config->notifier,
	};

	return housekeeper_start(&pipeline->housekeeper, &housekeeper, err);
}

static int start_merger(struct pipeline *pipeline, struct error *err)
{
	const struct pipeline_config *config = &pipeline->config;
	const uint64_t flush_period_ns = pipeline->stream ? STREAM_FLUSH_PERIOD_NS : FILE_FLUSH_PERIOD_NS;
	const struct waits_config waits = {
		.scope = config->waits,
		.events = config->events,
		.header_info = config->header_info,
		.sources = config->sources,
		.source_count = config->source_count,
		.tracked_ns = pipeline->tracked_ns,
		.most_threads = pipeline->budget.task_limits.tasks,
		.most_stack_bytes = pipeline->budget.wait_stack_bytes,
		.notifier = config->notifier,
	};
	const struct router_config router = {
		.contents = pipeline->contents,
		.batcher = pipeline->batcher,
		.rotation = &pipeline->rotation,
		.housekeeper = pipeline->housekeeper,
		.flight = pipeline->flight,
		.writes_history = writes_history(pipeline),
		.stream = pipeline->stream,
		.waits = config->waits ? &waits : NULL,
		.wait_schedule = pipeline->wait_schedule,
		.limits = { .file_bytes = config->rotation.file_bytes,
			    .raw_bytes = config->rotation.raw_bytes,
			    .run_bytes = config->output.max_bytes,
			    .batch_bytes = pipeline->budget.batch_bytes,
			    .notifier = config->notifier },
		.sample_type = pipeline->sample_type,
		.suspects = config->suspects,
		.suspect_count = config->suspect_count,
		.listener = &config->listener,
	};

	if (router_create(&pipeline->router, &router) < 0)
		return error_no_memory(err);

	const struct merger_config merger = {
		.readers = pipeline->readers,
		.reader_count = config->source_count,
		.horizon = pipeline->horizon,
		.housekeeper = pipeline->housekeeper,
		.batcher = pipeline->batcher,
		.router = pipeline->router,
		.bell = &pipeline->bell,
		.clock = config->clock,
		.flush_period_ns = config->unbuffered ? UNBUFFERED_FLUSH_PERIOD_NS : flush_period_ns,
		.last_records = config->last_records,
		.priority = stage_priority(pipeline),
		.on_done = finish_writing,
		.context = pipeline,
	};
	return merger_start(&pipeline->merger, &merger, err);
}

int pipeline_run(struct pipeline *pipeline, struct error *err)
{
	pipeline->tracked_ns = record_clock_now(pipeline->config.clock);
	for (size_t i = 0; i < pipeline->config.source_count; i++)
		if (reader_start(pipeline->readers[i], err) < 0)
			return err->code;
	if (start_housekeeper(pipeline, err) < 0 || start_merger(pipeline, err) < 0)
		return err->code;
	return housekeeper_await_scan(pipeline->housekeeper) < 0 ? error_no_memory(err) : 0;
}

void pipeline_mark_start(struct pipeline *pipeline)
{
	pipeline->start_ns = record_clock_now(pipeline->config.clock);
	rotation_order_start(&pipeline->rotation, pipeline->start_ns);
}

void pipeline_begin(struct pipeline *pipeline)
{
	rotation_order_release(&pipeline->rotation);
	doorbell_ring(&pipeline->bell);
}

void pipeline_rotate(struct pipeline *pipeline)
{
	rotation_order_rotation(&pipeline->rotation, record_clock_now(pipeline->config.clock));
	doorbell_ring(&pipeline->bell);
}

struct binaries *pipeline_binaries(const struct pipeline *pipeline)
{
	return pipeline->naming.binaries;
}

void pipeline_flush(void *context)
{
	merger_flush_soon(((struct pipeline *)context)->merger);
}

void pipeline_rescan(struct pipeline *pipeline)
{
	housekeeper_want_repair(pipeline->housekeeper);
}

int pipeline_count_waits(struct pipeline *pipeline, bool counts, struct error *err)
{
	const uint64_t now_ns = record_clock_now(pipeline->config.clock);

	if (wait_schedule_order(pipeline->wait_schedule, counts ? WAITS_RESUME : WAITS_PAUSE, now_ns) < 0)
		return error_no_memory(err);
	/* A wait that began in the pause has no sample, so only a scan can tell its kind, its place and its cgroup. */
	if (counts)
		pipeline_rescan(pipeline);
	return 0;
}

void pipeline_end_waits(struct pipeline *pipeline)
{
	if (pipeline->wait_schedule)
		wait_schedule_order_end(pipeline->wait_schedule, record_clock_now(pipeline->config.clock));
}

void pipeline_note_gap(struct pipeline *pipeline)
{
	if (pipeline->wait_schedule)
		wait_schedule_order_gap(pipeline->wait_schedule, record_clock_now(pipeline->config.clock));
	pipeline_rescan(pipeline);
}

void pipeline_check_modules(struct pipeline *pipeline)
{
	housekeeping_signal_raise(&pipeline->housekeeping);
}

void pipeline_stop(struct pipeline *pipeline)
{
	if (pipeline->stop_ns)
		return;
	pipeline->stop_ns = record_clock_now(pipeline->config.clock);
	rotation_order_stop(&pipeline->rotation, pipeline->stop_ns);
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
	costs.compress_ns = workers_join(pipeline->workers).cpu_ns;
	costs.write_ns = writer_progress(pipeline->writer).cpu_ns;
	return costs;
}

void pipeline_stats(struct pipeline *pipeline, struct run_stats *stats)
{
	const struct pipeline_config *config = &pipeline->config;
	/* Acquire, paired with finish_writing(). */
	const bool finished = atomic_load_explicit(&pipeline->finished, memory_order_acquire);
	const struct writer_progress progress = writer_progress(pipeline->writer);
	const struct housekeeper_figures losses =
		pipeline->housekeeper ? housekeeper_figures(pipeline->housekeeper) : (struct housekeeper_figures){ 0 };
	const struct contents_figures emitted = contents_figures(pipeline->contents, pipeline->lane_counts);
	const uint64_t end_ns = pipeline->stop_ns ? pipeline->stop_ns : record_clock_now(config->clock);

	*stats = (struct run_stats){
		.elapsed_ns = pipeline->start_ns ? end_ns - pipeline->start_ns : 0,
		.counted_ns =
			pipeline->start_ns ? sub_or_zero(min_u64(emitted.time_ns, end_ns), pipeline->start_ns) : 0,
		.stacks = progress.stacks,
		.unwritten_samples = emitted.dropped_samples,
		.expired_samples = emitted.expired_samples,
		.skipped_ticks = losses.skipped_ticks,
		.lacked_cpu = losses.lacked_cpu,
		.loss_is_mixed = losses.loss_is_mixed,
		.files = progress.files,
		.bytes = progress.bytes,
		.raw_bytes = progress.raw_bytes,
		.live_bytes = progress.live_bytes,
		.streamed_bytes = progress.streamed_bytes,
		.compressed = pipeline->level,
		.cpus = pipeline->cpu_stats,
		.cpu_count = config->source_count,
	};
	for (size_t i = 0; i < config->source_count; i++) {
		pipeline->cpu_stats[i] = (struct cpu_stats){ config->sources[i].cpu, pipeline->lane_counts[i] };
		record_counts_add(&stats->counts, &pipeline->lane_counts[i]);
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
	merger_destroy(pipeline->merger);
	housekeeper_destroy(pipeline->housekeeper);
	if (pipeline->queue)
		batch_queue_close(pipeline->queue);
	workers_destroy(pipeline->workers);
	if (!writer_destroy(pipeline->writer))
		return false;
	router_destroy(pipeline->router);
	flight_destroy(pipeline->flight);
	batcher_destroy(pipeline->batcher);
	contents_destroy(pipeline->contents);
	horizon_destroy(pipeline->horizon);
	batch_queue_destroy(pipeline->queue);
	naming_free(&pipeline->naming);
	for (size_t i = 0; pipeline->readers && i < pipeline->config.source_count; i++)
		reader_destroy(pipeline->readers[i]);
	wait_schedule_destroy(pipeline->wait_schedule);
	rotation_free(&pipeline->rotation);
	free(pipeline->readers);
	free(pipeline->lane_counts);
	free(pipeline->cpu_stats);
	free(pipeline);
	return true;
}
