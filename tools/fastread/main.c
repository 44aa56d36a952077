#include "fastread/commands.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

#define INTERRUPT_GRACE_SECONDS 3

static void end_input(int number)
{
	const int saved_errno = errno;
	const int nothing = open("/dev/null", O_RDONLY);

	(void)number;
	if (nothing < 0 || dup2(nothing, STDIN_FILENO) < 0)
		raise(SIGINT);
	errno = saved_errno;
}

static void start_grace(int number)
{
	(void)number;
	alarm(INTERRUPT_GRACE_SECONDS);
}

/*
 * Ctrl-C reaches both ends of `fastrec -o - | fastread`. It is meant for the recorder, whose last records are still to
 * come, so the first one only sets a limit on the wait for them.
 */
static void outlive_the_writer(const struct read_options *options)
{
	struct sigaction action;
	struct stat status;

	if (options->selection.inputs.count != 1 || strcmp(options->selection.inputs.list[0], "-") != 0 ||
	    fstat(STDIN_FILENO, &status) < 0 || !S_ISFIFO(status.st_mode) || sigaction(SIGINT, NULL, &action) < 0 ||
	    action.sa_handler == SIG_IGN)
		return;
	action = (struct sigaction){ .sa_handler = end_input, .sa_flags = SA_RESTART };
	sigaction(SIGALRM, &action, NULL);
	action = (struct sigaction){ .sa_handler = start_grace, .sa_flags = (int)(SA_RESTART | SA_RESETHAND) };
	sigaction(SIGINT, &action, NULL);
}

static enum exit_status run(const struct read_options *options, struct printer *printer)
{
	static enum exit_status (*const commands[])(const struct read_options *, struct printer *) = {
		[COMMAND_TRACE] = trace_run,   [COMMAND_REPORT] = report_run, [COMMAND_CHECK] = check_run,
		[COMMAND_UNPACK] = unpack_run, [COMMAND_PACK] = pack_run,     [COMMAND_LIST] = list_run,
		[COMMAND_FLAME] = flame_run,   [COMMAND_DIFF] = diff_run,     [COMMAND_EXPORT] = export_run,
		[COMMAND_PUSH] = push_run,
	};

	if (options->help) {
		read_options_help(options->command, &printer->out);
		return EXIT_SOUND;
	}
	if (options->version) {
		buf_printf(&printer->out, "fastread %s\n", FASTREC_VERSION);
		return EXIT_SOUND;
	}
	signal(SIGXFSZ, SIG_IGN); /* so that a file size limit is an error like a full disk */
	signal(SIGCHLD, SIG_DFL); /* if inherited as ignored, waitpid() in tracepoints.c would get no status */
	outlive_the_writer(options);
	return commands[options->command](options, printer);
}

int main(int argc, char **argv)
{
	struct printer printer = { 0 };
	struct read_options options;
	struct error err;
	enum exit_status status;

	if (read_options_parse(&options, argc, argv, &err) < 0) {
		printer_error(&printer, "%s", err.text);
		status = err.kind == ERROR_USAGE ? EXIT_USAGE : EXIT_FAILED;
	} else {
		status = run(&options, &printer);
		status = printer.is_misused ? EXIT_USAGE : status;
	}
	read_options_free(&options);
	if (!printer_finish(&printer) && status != EXIT_USAGE)
		status = EXIT_FAILED;
	return (int)status;
}
