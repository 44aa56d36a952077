/* Starts a run and clears it away. Whatever can fail is tried before recorder_start() touches the output. */
#include "base/clock.h"
#include "base/file.h"
#include "fastrec/run/state.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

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
	return err->code;
}

static int fork_command(struct run *run, const struct child_state *child_state, struct error *err)
{
	struct options *options = run->options;
	struct buf path = { 0 };
	int rc = workload_find(options->command[0], &path, err);

	if (rc == -ENOENT)
		explain_missing_command(options, err);
	if (rc == 0)
		rc = workload_fork(&run->workload, buf_text(&path), options->command, child_state, options->uses_stdout,
				   err);
	options->recorder.target.command_pid = run->workload.pid;
	buf_free(&path);
	return rc;
}

static int prepare(struct run *run, const struct child_state *child_state, struct error *err)
{
	struct options *options = run->options;

	/* First, so that a descriptor named by --control cannot be one of our own. */
	if (control_open(&run->control, &options->control, err) < 0 || options_build_events(options, err) < 0)
		return err->code;
	if (options->stats_path &&
	    stats_file_open(&run->stats_file, options->stats_path, options->recorder.output.path, err) < 0)
		return err->code;
	service_init(&run->service, run->notifier);
	if (options->command && fork_command(run, child_state, err) < 0)
		return err->code;
	run->signal_fd = signals_open(err);
	if (run->signal_fd < 0)
		return err->code;
	return recorder_open(&run->recorder, &options->recorder, err);
}

static void show_events(const struct run *run)
{
	struct buf text = { 0 };

	if (!run->console->verbose || run->console->quiet)
		return;
	event_list_describe(run->options->recorder.events,
			    run->options->verbosity > 1 ? EVENT_LISTING_VERBOSE : EVENT_LISTING_FREQUENCY, &text);
	console_answer(run->console, buf_text(&text));
	buf_free(&text);
}

/* Whoever reads a stream is likely to print on the same terminal. */
static bool wants_status_line(const struct options *options)
{
	struct stat output;

	if (options->quiet || options->no_status || !console_is_terminal())
		return false;
	return !options->uses_stdout || fstat(STDOUT_FILENO, &output) < 0 || !S_ISFIFO(output.st_mode);
}

static void begin(struct run *run)
{
	const struct options *options = run->options;

	show_events(run);
	if (options->recorder.delayed)
		console_say(run->console, "Events disabled");
	run_write_stats(run);
	if (signals_pending_stop())
		workload_cancel(&run->workload);
	workload_release(&run->workload);

	const uint64_t now_ns = clock_now_ns(CLOCK_MONOTONIC);
	for (size_t i = 0; i < TIMER_COUNT; i++)
		run->timers_ns[i] = TIME_NEVER;
	if (wants_status_line(options))
		run->timers_ns[TIMER_STATUS] = now_ns + STATUS_PERIOD_NS;
	delay_start(&run->delay, &options->windows, now_ns);
	service_tell(&run->service, "READY=1", run->notifier);
	hooks_on_start(&run->hooks);
}

static struct outcome record(struct run *run, const struct child_state *child_state)
{
	struct error err = { 0 };
	int rc = prepare(run, child_state, &err);

	run->ending.stop.number = rc == 0 ? signals_pending_stop() : 0;
	if (run->ending.stop.number)
		return outcome_of_ending(&run->ending);
	if (rc == 0)
		rc = recorder_start(run->recorder, &err);
	if (rc < 0) {
		console_error(run->console, &err);
		return outcome_of_error(&err);
	}
	begin(run);
	run_loop(run);
	return run_outcome(run);
}

static bool hook_needs_file(const void *hooks, uint32_t sequence)
{
	return hooks_need_file(hooks, sequence);
}

struct outcome run_recording(struct options *options, const struct child_state *child_state, struct console *console)
{
	struct run run = {
		.options = options,
		.console = console,
		.notifier = &options->recorder.notifier,
		.signal_fd = -1,
		.control = CONTROL_INIT,
	};

	hooks_init(&run.hooks, options, child_state);
	retention_init(&run.retention, options->retention, options->recorder.rotation.file_bytes,
		       (struct file_user){ hook_needs_file, &run.hooks }, run.notifier);

	const struct outcome outcome = record(&run, child_state);

	workload_cancel(&run.workload);
	recorder_close(run.recorder);
	retention_free(&run.retention);
	hooks_free(&run.hooks);
	stats_file_close(&run.stats_file);
	control_close(&run.control);
	file_close(&run.signal_fd);
	buf_free(&run.final_cpus);
	return outcome;
}
