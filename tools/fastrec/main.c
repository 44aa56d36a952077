/* fastrec - records performance events into a perf.data file, in time order. */
#include "base/file.h"
#include "fastrec/options/help.h"
#include "fastrec/run/run.h"

#include <errno.h>
#include <unistd.h>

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

static struct outcome obey(struct options *options, int argc, char **argv, const struct child_state *child_state,
			   struct console *console)
{
	const struct notifier notifier = console_notifier(console);
	struct error err = { 0 };
	int rc = options_parse(options, argc, argv, &err);

	console->quiet = options->quiet;
	console->verbose = options->verbosity > 0;
	options->recorder.command_line = (const char *const *)argv;
	if (rc == 0 && only_prints(options)) {
		rc = print_information(options, &err);
	} else if (rc == 0) {
		rc = options_resolve(options, &notifier, &err);
		if (rc == 0 && !options->dry_run)
			return run_recording(options, child_state, console);
		if (rc == 0)
			rc = options_build_events(options, &err);
	}
	if (rc == 0)
		return (struct outcome){ 0 };
	console_error(console, &err);
	return outcome_of_error(&err);
}

int main(int argc, char **argv)
{
	struct console console = CONSOLE_INIT;
	struct child_state child_state;
	struct options options;

	child_state_take(&child_state, signals_block());

	const struct outcome outcome = obey(&options, argc, argv, &child_state, &console);

	options_free(&options);
	if (outcome.signal)
		signals_die_of(outcome.signal);
	return outcome.status;
}
