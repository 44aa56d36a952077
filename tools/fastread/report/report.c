/*
 * fastread report: prints a profile as a table, as JSON or as folded stacks.
 */
#include "fastread/commands.h"

#include "fastread/report/collector.h"
#include "fastread/report/preface.h"
#include "fastread/report/report_json.h"
#include "profile/folded.h"
#include "profile/table.h"

#include <stdlib.h>

static void print_folded(const struct collector *collector, struct printer *printer)
{
	const struct profile_output output = collector_output(printer);

	collector_warn_of_gaps(collector);
	if (folded_write(&collector->profile, &output) < 0)
		printer_no_memory(printer);
}

static void print_rows(const struct collector *collector, const struct sort_keys *keys, bool as_json,
		       struct printer *printer)
{
	const struct tally *total = &collector->stream.coverage.total;
	const struct profile *profile = &collector->profile;
	const struct profile_output output = collector_output(printer);
	const struct dso **dsos = samples_unresolved_dsos(collector->resolver);
	struct rows rows;

	if (rows_sum(&rows, profile, keys) < 0 || !dsos) {
		printer_no_memory(printer);
	} else if (as_json) {
		report_json_write(profile, &rows, dsos, total, printer);
	} else {
		preface_write_counts(total, &printer->out);
		preface_write_unresolved(profile, dsos, &printer->out);
		table_write(profile, &rows, &output);
	}
	rows_free(&rows);
	free(dsos);
}

enum exit_status report_run(const struct read_options *options, struct printer *printer)
{
	struct collector collector = { .states_extent = !options->folded };
	struct sort_keys keys;
	struct error err;

	if (sort_keys_parse(&keys, options->sort ? options->sort : "comm,dso,sym", &err) < 0) {
		printer_error(printer, "%s", err.text);
		return EXIT_USAGE;
	}
	collector.profile.details =
		(options->folded ? FOLDED_DETAILS : rows_details(&keys)) | (options->inlined ? DETAIL_INLINED : 0);
	if (collector_read(&collector, options, printer)) {
		if (options->folded)
			print_folded(&collector, printer);
		else
			print_rows(&collector, &keys, options->json, printer);
	}
	collector_free(&collector);
	return EXIT_SOUND;
}
