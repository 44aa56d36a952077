/*
 * Does what the recorder does with a pipeline, at random moments.
 */
#include "sim/run.h"

#include "sim/verdict.h"
#include "sim/world/disk.h"
#include "sim/world/kernel.h"
#include "sim/world/memory.h"
#include "sim/world/scheduler.h"

static void on_file(void *context, const struct file_report *report)
{
	struct outcome *outcome = context;

	REQUIRE(outcome->file_count < RUN_MAX_FILES, "spin", "it rotates without end");
	outcome->files[outcome->file_count++] = (struct run_file){ .report = *report, .finished_ns = world.now_ns };
	disk.finished_files++;
}

static void on_size_limit(void *context)
{
	((struct outcome *)context)->at_size_limit = true;
	task_wake(context, 1);
}

static void on_failure(void *context, const struct error *error)
{
	REQUIRE(disk.failed, "failure", "%s", error->text);
	((struct outcome *)context)->failures++;
	task_wake(context, 1);
}

static void on_finished(void *context)
{
	((struct outcome *)context)->finished_ns = world.now_ns;
	task_wake(context, 1);
}

static void describe_events(struct pipeline_config *config)
{
	static const enum event_role roles[] = { EVENT_SAMPLING, EVENT_SAMPLING, EVENT_TRACKING, EVENT_TRIGGER };
	static const char *const names[] = { "forward", "backward", "dummy", "trigger" };
	static const char *const command_line[] = { "sim", NULL };
	static uint64_t ids[KIND_COUNT][SIM_MAX_CPUS];
	static struct event events[KIND_COUNT];
	static struct header_event described[KIND_COUNT];
	static const struct header_info header_info = { described, KIND_TRIGGER, NULL, command_line };
	const struct scenario *scenario = world.scenario;

	for (enum kind kind = 0; kind < KIND_COUNT; kind++) {
		events[kind].role = roles[kind];
		events[kind].attr = (struct perf_event_attr){
			.type = PERF_TYPE_SOFTWARE,
			.sample_period = kind != KIND_FORWARD || scenario->flight != 1,
			.sample_type = SIM_SAMPLE_TYPE,
			.read_format = READ_FORMAT_LOST,
			.sample_id_all = true,
			.write_backward = kind == KIND_BACKWARD,
		};
		for (uint32_t cpu = 0; cpu < scenario->cpus; cpu++)
			ids[kind][cpu] = event_id(kind, cpu);
		described[kind] = (struct header_event){
			.name = names[kind], .attr = &events[kind].attr, .ids = ids[kind], .id_count = scenario->cpus
		};
	}
	config->events = events;
	config->event_count = scenario->trigger_odds ? KIND_COUNT : KIND_TRIGGER;
	config->header_info = &header_info;
}

static struct pipeline *create_pipeline(struct outcome *outcome)
{
	static const struct record_clock clock = { .id = CLOCK_MONOTONIC };
	static const struct scan_scope scan = { .options.tasks = true, .whole_system = true };
	const struct scenario *scenario = world.scenario;
	struct pipeline_config config = {
		.sources = kernel_start(),
		.source_count = scenario->cpus,
		.clock = &clock,
		.buffers.total_bytes = scenario->buffer_bytes,
		.output = { .compress = scenario->compressed ? COMPRESS_ALWAYS : COMPRESS_NEVER,
			    .no_build_ids = true,
			    .max_bytes = scenario->max_bytes },
		.rotation = { .enabled = true,
			      .period_ns = scenario->period_ns,
			      .file_bytes = scenario->file_bytes,
			      .raw_bytes = scenario->raw_bytes },
		.scan = scenario->scanned_processes ? &scan : NULL,
		.loss_counters = kernel_loss_counters(),
		.listener = { .on_file = on_file,
			      .on_size_limit = on_size_limit,
			      .on_failure = on_failure,
			      .on_finished = on_finished,
			      .context = outcome },
	};
	struct pipeline *pipeline = NULL;
	struct error err;

	describe_events(&config);
	memory_count(true);
	if (output_path_open(&config.output_path, scenario->pipe ? "/dev/null" : SIM_OUTPUT, false, &err) < 0 ||
	    pipeline_create(&pipeline, &config, &err) < 0)
		fail("setup", "%s", err.text);
	for (uint32_t cpu = 0; cpu < scenario->cpus; cpu++)
		for (enum kind kind = 0; kind < config.event_count; kind++)
			if (pipeline_add_id(pipeline, cpu, event_id(kind, cpu), kind, event_id(kind, cpu), &err) < 0)
				fail("setup", "%s", err.text);
	return pipeline;
}

static void start(struct pipeline *pipeline, struct outcome *outcome)
{
	struct error err;

	REQUIRE(pipeline_run(pipeline, &err) == 0, "setup", "%s", err.text);
	outcome->start.from_ns = world.now_ns;
	pipeline_mark_start(pipeline);
	outcome->start.until_ns = world.now_ns;
	kernel_enable_sampling();
	if (random_one_in(&world.random, 4))
		task_delay(random_scale(&world.random, NS_PER_US, 50 * NS_PER_MS));
	pipeline_begin(pipeline);
}

static void record(struct pipeline *pipeline, struct outcome *outcome)
{
	const struct scenario *scenario = world.scenario;
	const uint64_t gap_ns = scenario->duration_ns / (scenario->requests + 1);

	for (;;) {
		const bool at_once = outcome->request_count && random_one_in(&world.random, 4);

		task_wait(outcome, at_once ? random_scale(&world.random, 1, NS_PER_MS) : gap_ns);
		pipeline_stats(pipeline, &outcome->stats);
		if (outcome->request_count == scenario->requests || outcome->failures || outcome->at_size_limit)
			return;

		struct span *request = &outcome->requests[outcome->request_count++];
		request->from_ns = world.now_ns;
		pipeline_rotate(pipeline);
		request->until_ns = world.now_ns;
	}
}

static void stop(struct pipeline *pipeline, struct outcome *outcome)
{
	kernel_stop();
	outcome->stop_ns = world.now_ns;
	pipeline_stop(pipeline);
	while (!outcome->finished_ns) {
		task_wait(outcome, NS_PER_S);
		achieve_if(FEAT_abandoned_write, disk.hanging);
		if (disk.hanging)
			pipeline_abandon(pipeline);
	}
	pipeline_wait(pipeline);
	pipeline_stats(pipeline, &outcome->stats);
	outcome->stats.cpus = NULL;
	REQUIRE(pipeline_destroy(pipeline) == !disk.hanging, "failure",
		"only a stuck write may keep the pipeline alive");
	memory_count(false);
}

void run_scenario(const struct scenario *scenario)
{
	struct outcome outcome = { .files = memory_reserve(RUN_MAX_FILES * sizeof(*outcome.files)) };

	scheduler_start(scenario);

	struct pipeline *pipeline = create_pipeline(&outcome);
	start(pipeline, &outcome);
	record(pipeline, &outcome);
	stop(pipeline, &outcome);
	verdict->records = ledger.count - 1;
	REQUIRE(outcome.failures == disk.failed, "failure", "%u failures were reported", outcome.failures);
	check_records(&outcome);
	check_limits(&outcome);
}
