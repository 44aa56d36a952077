#include "stress/trial.h"

#include "base/time/clock.h"
#include "stress/kernel.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

struct trial {
	const struct options *options;
	struct account *accounts;
	struct event events[MIX_MAX_EVENTS];
	struct header_event described[MIX_MAX_EVENTS];
	uint64_t ids[MIX_MAX_EVENTS][MAX_RINGS];
	struct header_info header_info;
	char folder[PATH_MAX]; /* temporary; "" if the output is kept */
	char path[PATH_MAX + 16];
	struct output_path *output_path;
	struct pipeline *pipeline;

	/* The pipeline's threads write these; they are read once those have ended. */
	struct buf paths;
	struct error failure;
	_Atomic bool failed; /* sequentially consistent, with itself as the partner: picks who writes `failure` */
};

static void note_file(void *context, const struct file_report *report)
{
	buf_append(&((struct trial *)context)->paths, report->path, strlen(report->path) + 1);
}

static void note_failure(void *context, const struct error *error)
{
	struct trial *trial = context;

	if (!atomic_exchange(&trial->failed, true))
		trial->failure = *error;
}

static bool rotates(const struct options *options)
{
	return options->rotation_ns || options->rotation_bytes;
}

static void describe_events(struct trial *trial, const char *const *command_line)
{
	const struct options *options = trial->options;
	const size_t count = mix_event_count(&options->mix);

	for (size_t i = 0; i < count; i++) {
		for (size_t ring = 0; ring < options->rings; ring++)
			trial->ids[i][ring] = mix_id(ring, i);
		trial->events[i] =
			(struct event){ .role = EVENT_SAMPLING, .attr = mix_attr(&options->mix), .leader = i };
		trial->described[i] = (struct header_event){ .name = mix_event_name(&options->mix, i),
							     .attr = &trial->events[i].attr,
							     .ids = trial->ids[i],
							     .id_count = options->rings,
							     .group_size = 1 };
	}
	trial->header_info =
		(struct header_info){ .events = trial->described, .event_count = count, .command_line = command_line };
}

static int make_folder(struct trial *trial, struct error *err)
{
	const char *parent = getenv("TMPDIR");

	if (!parent || !*parent)
		parent = "/tmp";
	snprintf(trial->folder, sizeof(trial->folder), "%s/ringstress-XXXXXX", parent);
	if (!mkdtemp(trial->folder)) {
		trial->folder[0] = '\0';
		return error_set(err, -errno, "cannot make a folder in %s: %s; set TMPDIR or give --output", parent,
				 strerror(errno));
	}
	snprintf(trial->path, sizeof(trial->path), "%s/perf.data", trial->folder);
	return 0;
}

static int open_output(struct trial *trial, struct error *err)
{
	const char *output = trial->options->output;

	if ((!output && make_folder(trial, err) < 0) ||
	    output_path_open(&trial->output_path, output ? output : trial->path, rotates(trial->options), err) < 0)
		return err->code;
	if (output_path_is_stream(trial->output_path))
		return error_set(err, -EINVAL, "%s cannot be read back; give --output a regular file", output);
	return 0;
}

static void remove_output(const struct trial *trial)
{
	const char *names = buf_text(&trial->paths);

	if (!trial->folder[0])
		return;
	for (const char *path = names; path < names + trial->paths.size; path += strlen(path) + 1)
		unlink(path);
	unlink(trial->path);
	rmdir(trial->folder);
}

static int start_pipeline(struct trial *trial, const struct notifier *notifier, struct error *err)
{
	const struct options *options = trial->options;
	const struct pipeline_config config = {
		.sources = kernel_sources(),
		.source_count = options->rings,
		.events = trial->events,
		.event_count = trial->header_info.event_count,
		.header_info = &trial->header_info,
		.output_path = trial->output_path,
		.clock = kernel_clock(),
		.output = { .compress = options->level ? COMPRESS_ALWAYS : COMPRESS_NEVER,
			    .level = (int32_t)options->level },
		.rotation = { .enabled = rotates(options),
			      .period_ns = options->rotation_ns,
			      .file_bytes = options->rotation_bytes },
		.never_give_way = true,
		.listener = { .on_file = note_file, .on_failure = note_failure, .context = trial },
		.notifier = notifier,
	};

	if (pipeline_create(&trial->pipeline, &config, err) < 0)
		return err->code;
	for (size_t ring = 0; ring < options->rings; ring++)
		for (size_t i = 0; i < config.event_count; i++)
			if (pipeline_add_id(trial->pipeline, ring, mix_id(ring, i), i, mix_id(ring, i), err) < 0)
				return err->code;
	producers_introduce_tasks(options);
	return pipeline_run(trial->pipeline, err);
}

/* A record is late only once a newer one has passed the merger. */
static void plant_fault(struct trial *trial, uint64_t start_ns)
{
	const struct timespec pause = timespec_from_ns(NS_PER_MS);
	struct run_stats stats = { 0 };

	while (trial->options->fault == FAULT_LATE && !atomic_load(&trial->failed) &&
	       stats.counts.samples < trial->options->records - 1) {
		nanosleep(&pause, NULL);
		pipeline_stats(trial->pipeline, &stats);
	}
	producers_plant_fault(trial->options, trial->accounts, start_ns);
}

static int record(struct trial *trial, struct trial_result *out, struct error *err)
{
	struct run_stats stats;

	pipeline_mark_start(trial->pipeline);
	pipeline_begin(trial->pipeline);

	const uint64_t start_ns = kernel_now_ns();
	if (producers_run(trial->options, trial->accounts, &out->produce_ns, err) < 0)
		return err->code;
	if (trial->options->fault)
		plant_fault(trial, start_ns);
	out->costs = pipeline_wait(trial->pipeline);
	out->elapsed_ns = kernel_now_ns() - start_ns;
	pipeline_stats(trial->pipeline, &stats);
	out->files = stats.files;
	out->file_bytes = stats.bytes;
	if (trial->failure.code) {
		*err = trial->failure;
		return err->code;
	}
	return trial->paths.failed ? error_no_memory(err) : 0;
}

/* Of all threads but the caller, also those that have ended and those that io_uring starts. */
static uint64_t other_threads_cpu_ns(void)
{
	const uint64_t own_ns = clock_now_ns(CLOCK_THREAD_CPUTIME_ID);

	return sub_or_zero(clock_now_ns(CLOCK_PROCESS_CPUTIME_ID), own_ns);
}

int trial_run(const struct options *options, const char *const *command_line, const struct notifier *notifier,
	      struct trial_result *out, struct error *err)
{
	const uint64_t earlier_cpu_ns = other_threads_cpu_ns();
	struct trial *trial = calloc(1, sizeof(*trial));
	int rc = 0;

	*out = (struct trial_result){ 0 };
	if (!trial)
		return error_no_memory(err);
	trial->options = options;
	trial->accounts = accounts_create(options->rings);
	describe_events(trial, command_line);
	if (!trial->accounts)
		rc = error_no_memory(err);
	else if (kernel_open(options, err) < 0 || open_output(trial, err) < 0 ||
		 start_pipeline(trial, notifier, err) < 0 || record(trial, out, err) < 0)
		rc = err->code;
	pipeline_destroy(trial->pipeline);
	out->other_ns = sub_or_zero(other_threads_cpu_ns(), earlier_cpu_ns + out->produce_ns + trial_pipeline_ns(out));
	output_path_close(trial->output_path);
	kernel_close();

	if (rc == 0)
		rc = check_files(options, trial->accounts, &trial->paths, &out->findings, err);
	remove_output(trial);
	buf_free(&trial->paths);
	free(trial->accounts);
	free(trial);
	return rc;
}
