/*
 * fastread export: writes the selected samples as pprof, or as the text of `perf script`.
 */
#include "fastread/commands.h"

#include "fastread/export/export_script.h"
#include "fastread/export/span.h"
#include "fastread/export/view_output.h"
#include "fastread/report/collector.h"
#include "profile/export/pprof_file.h"

#include <errno.h>
#include <unistd.h>

enum format {
	FORMAT_UNKNOWN,
	FORMAT_PPROF,
	FORMAT_SCRIPT
};

static const struct {
	const char *name;
	const char *endings[3];
} formats[] = {
	[FORMAT_PPROF] = { "pprof", { ".pprof", ".pb", ".prof" } },
	[FORMAT_SCRIPT] = { "script", { ".txt", ".script", ".perf" } },
};

static enum format format_named(const char *text)
{
	const struct span name = span_trim(span_of(text));

	for (enum format format = FORMAT_PPROF; format <= FORMAT_SCRIPT; format++) {
		if (span_is(name, formats[format].name))
			return format;
	}
	return FORMAT_UNKNOWN;
}

static enum format format_of_file(const char *path)
{
	struct span name = span_of(path);

	span_take_suffix(&name, ".gz");
	for (enum format format = FORMAT_PPROF; format <= FORMAT_SCRIPT; format++) {
		for (size_t i = 0; i < ARRAY_SIZE(formats[format].endings); i++) {
			if (span_take_suffix(&name, formats[format].endings[i]))
				return format;
		}
	}
	return FORMAT_UNKNOWN;
}

/* FORMAT_UNKNOWN after an error. */
static enum format choose_format(const struct read_options *options, struct printer *printer)
{
	const enum format format = options->format ? format_named(options->format)
						   : format_of_file(options->output ? options->output : "");

	if (!format && options->format)
		printer_error(printer, "'%s' is not a format; give --format pprof or script", options->format);
	else if (!format)
		printer_error(
			printer,
			"export needs --format pprof or script, or a name such as -o cpu.pb.gz or -o samples.txt");
	else if (format == FORMAT_PPROF && is_for_stdout(options) && isatty(STDOUT_FILENO))
		printer_error(printer, "pprof is not text, and standard output is a terminal; add -o cpu.pb.gz");
	else
		return format;
	return FORMAT_UNKNOWN;
}

/* As export_script(). */
static bool export_pprof(const struct read_options *options, const struct profile_output *output,
			 struct printer *printer, uint64_t *samples)
{
	struct collector collector = { .profile.details = PPROF_FILE_DETAILS };
	const bool is_read = collector_read(&collector, options, printer);
	int rc = 0;

	*samples = 0;
	for (size_t i = 0; is_read && i < collector.profile.event_count; i++)
		*samples += collector.profile.events[i].samples;
	if (*samples) {
		collector_warn_of_gaps(&collector);
		rc = pprof_file_write(&collector.profile, output);
	}
	if (rc == -E2BIG)
		printer_error(
			printer,
			"more than %d events have samples, which is too many for one pprof file; choose some with -e",
			PPROF_FILE_MAX_EVENTS);
	else if (rc < 0)
		printer_no_memory(printer);
	collector_free(&collector);
	return is_read && rc == 0;
}

enum exit_status export_run(const struct read_options *options, struct printer *printer)
{
	const enum format format = choose_format(options, printer);
	struct span name = span_of(options->output ? options->output : "");
	struct view_output output;
	uint64_t samples;

	if (!format)
		return EXIT_USAGE;
	if (view_output_open(&output, options, "export", format == FORMAT_PPROF || span_take_suffix(&name, ".gz"),
			     printer) &&
	    (format == FORMAT_PPROF ? export_pprof : export_script)(options, &output.sink, printer, &samples)) {
		if (samples)
			view_output_finish(&output);
		else
			printer_error(printer,
				      "there are no samples to export; `fastread list` shows what the inputs have");
	}
	view_output_close(&output);
	return EXIT_SOUND;
}
