/* fastrec - records performance events into a perf.data file, in time order. */
#include "base/system/file.h"
#include "fastrec/options/help.h"
#include "fastrec/options/hook_text.h"
#include "fastrec/report/stderr_queue.h"
#include "fastrec/run/run.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

/* For jemalloc. Where huge pages are always on, as on Debian, each of its arenas would otherwise take megabytes. */
extern const char *malloc_conf;
const char *malloc_conf = "thp:never";

static void block_signals_early(void)
{
	signals_block();
}

/* Runs before the libraries' constructors, which take long enough for an eager USR2 to kill us. musl skips it. */
__attribute__((used, section(".preinit_array"))) static void (*const early_start)(void) = block_signals_early;

static bool only_prints(const struct options *options)
{
	return options->help || options->version || options->list_options || options->list_events;
}

static int append_event_names(struct buf *out, struct error *err)
{
	struct event_list *list = NULL;
	const int rc = event_list_create(&list, NULL, &(struct notifier){ 0 }, err);

	if (rc == 0)
		event_list_known_names(list, out);
	event_list_destroy(list);
	return rc;
}

static int print_information(const struct options *options, struct error *err)
{
	struct buf text = { 0 };
	int rc = 0;

	if (options->help)
		help_append_usage(&text);
	else if (options->version)
		buf_printf(&text, "fastrec %s\n", FASTREC_VERSION);
	else if (options->list_options)
		help_append_table(&text);
	else
		rc = append_event_names(&text, err);

	const int written = text.failed ? -ENOMEM : file_write_all(STDOUT_FILENO, text.data, text.size);
	if (rc == 0 && written < 0 && written != -EPIPE)
		rc = error_set(err, written, "cannot write to standard output: %s; check where it leads",
			       strerror(-written));
	buf_free(&text);
	return rc;
}

static int record(struct options *options, int argc, char **argv, const struct child_state *child_state,
		  struct console *console, struct outcome *outcome, struct error *err)
{
	char **command_line = hook_text_strip(options, argc, argv);

	if (!command_line)
		return error_no_memory(err);
	options->recorder.command_line = (const char *const *)command_line;

	const int rc = run_recording(options, child_state, console, outcome, err);
	free(command_line);
	return rc;
}

static int obey(struct options *options, int argc, char **argv, const struct child_state *child_state,
		struct console *console, struct outcome *outcome, struct error *err)
{
	const struct notifier notifier = console_notifier(console);

	if (options_parse(options, argc, argv, err) < 0)
		return err->code;
	console->quiet = options->quiet;
	console->verbose = options->verbosity > 0;
	if (only_prints(options)) {
		/* Nobody takes signals from here on, and standard output may be a pipe that is full. */
		pthread_sigmask(SIG_SETMASK, &child_state->blocked, NULL);
		return print_information(options, err);
	}
	if (options_resolve(options, &notifier, err) < 0)
		return err->code;
	if (options->dry_run)
		return options_build_events(options, err);
	return record(options, argc, argv, child_state, console, outcome, err);
}

int main(int argc, char **argv)
{
	struct console console = { 0 };
	struct child_state child_state;
	struct outcome outcome = { 0 };
	struct options options;
	struct error err = { 0 };

	child_state_take(&child_state, signals_block());
	if (obey(&options, argc, argv, &child_state, &console, &outcome, &err) < 0) {
		hook_text_strip_error(argv, &err);
		console_error(&err);
		outcome = outcome_of_error(&err);
	}
	options_free(&options);
	stderr_queue_flush();
	if (outcome.signal)
		signals_die_of(outcome.signal);
	return outcome.status;
}
