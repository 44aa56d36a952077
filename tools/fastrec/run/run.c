/* Opens the parts of a run, hands them to the loop, and closes them. The output is touched only once all are open. */
#include "fastrec/run/run.h"

#include "base/system/file.h"
#include "fastrec/report/stderr_queue.h"
#include "fastrec/run/keeping.h"
#include "fastrec/run/loop.h"
#include "io/write/path/output_path.h"

#include <errno.h>

struct run {
	struct options *options;
	const struct child_state *child_state;
	struct console *console;

	int signal_fd;
	struct recorder *recorder;
	struct workload workload;
	struct service service;
	struct requests requests;
	struct files files;
	struct keeping keeping;
	struct storing storing;
	struct progress progress;
};

static bool is_fastread_command(const char *name)
{
	static const char *const commands[] = { "report", "flame", "trace",  "list", "check",
						"export", "push",  "unpack", "pack" };

	for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
		if (strcmp(name, commands[i]) == 0)
			return true;
	return false;
}

/* "--switch-output 30s" runs a command called 30s, in perf too. */
static int explain_missing_command(const struct options *options, struct error *err)
{
	const char *name = options->command[0];

	if (options->flag_before_command)
		return error_set(err, err->code, "%s, or write --%s=%s if it was meant as that flag's value", err->text,
				 options->flag_before_command, name);
	if (strcmp(name, "record") == 0)
		return error_set(err, err->code, "%s, or leave it out: fastrec stands for both words of 'perf record'",
				 err->text);
	if (is_fastread_command(name))
		return error_set(err, err->code, "%s, or run `fastread %s`: fastrec only records", err->text, name);
	return err->code;
}

static int fork_command(struct run *run, struct error *err)
{
	struct options *options = run->options;
	struct buf path = { 0 };
	int rc = workload_find(options->command[0], &path, err);

	if (rc == -ENOENT)
		explain_missing_command(options, err);
	if (rc == 0)
		rc = workload_fork(&run->workload, buf_text(&path), options->command, run->child_state,
				   options->uses_stdout, err);
	options->recorder.target.command_pid = run->workload.pid;
	buf_free(&path);
	return rc;
}

static int prepare(struct run *run, struct error *err)
{
	struct options *options = run->options;

	/* First, so that a descriptor named by --control cannot be one of our own. */
	if (requests_open(&run->requests, options, run->console, err) < 0 || options_build_events(options, err) < 0 ||
	    progress_open(&run->progress, options, run->console, &run->files, err) < 0)
		return err->code;
	service_init(&run->service, &options->recorder.notifier);
	/* Before any thread, and before the output is locked, so that the command never holds that lock. */
	if (options->command && fork_command(run, err) < 0)
		return err->code;
	stderr_queue_start();
	run->signal_fd = signals_open(err);
	if (run->signal_fd < 0)
		return err->code;
	keeping_open(&run->keeping, options);
	return recorder_open(&run->recorder, &options->recorder, err);
}

static void show_events(const struct run *run)
{
	struct buf text = { 0 };

	if (!run->console->verbose || run->console->quiet)
		return;
	event_list_describe(run->options->recorder.events,
			    run->options->verbosity > 1 ? EVENT_LISTING_VERBOSE : EVENT_LISTING_FREQUENCY, &text);
	console_answer(buf_text(&text));
	buf_free(&text);
}

static int start(struct run *run, struct error *err)
{
	files_init(&run->files, run->options, run->child_state,
		   output_path_series(recorder_output_path(run->recorder)));
	hooks_add(&run->files.hooks, &(struct hook_job){ .kind = HOOK_START });
	if (files_take_over(&run->files, err) < 0)
		return err->code;
	storing_start(&run->storing, run->keeping.store, &run->files);
	if (recorder_start(run->recorder, err) < 0)
		return err->code;
	show_events(run);
	if (run->options->recorder.delayed)
		console_say(run->console, "Events disabled");
	return 0;
}

static int record(struct run *run, struct outcome *outcome, struct error *err)
{
	if (prepare(run, err) < 0)
		return err->code;

	const struct ending early = { .stop.number = signals_pending_stop() };
	if (early.stop.number) {
		*outcome = outcome_of_ending(&early);
		return 0;
	}
	if (start(run, err) < 0)
		return err->code;

	const struct loop_config loop = {
		.options = run->options,
		.console = run->console,
		.signal_fd = run->signal_fd,
		.recorder = run->recorder,
		.workload = &run->workload,
		.service = &run->service,
		.requests = &run->requests,
		.files = &run->files,
		.storing = &run->storing,
		.progress = &run->progress,
	};
	run->recorder = NULL;
	*outcome = loop_run(&loop);
	return 0;
}

int run_recording(struct options *options, const struct child_state *child_state, struct console *console,
		  struct outcome *outcome, struct error *err)
{
	struct run run = { .options = options, .child_state = child_state, .console = console, .signal_fd = -1 };
	const int rc = record(&run, outcome, err);

	workload_cancel(&run.workload);
	recorder_close(run.recorder);
	keeping_close(&run.keeping);
	files_free(&run.files);
	progress_close(&run.progress);
	requests_close(&run.requests);
	file_close(&run.signal_fd);
	return rc;
}
