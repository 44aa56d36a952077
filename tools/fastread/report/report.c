/*
 * fastread report: prints a profile as a table, as call trees, as JSON or as folded stacks.
 */
#include "fastread/commands.h"

#include "fastread/report/preface.h"
#include "fastread/report/report_json.h"
#include "fastread/report/stack_advice.h"
#include "fastread/report/view.h"
#include "profile/call_table.h"
#include "profile/folded.h"
#include "profile/table.h"

#include <errno.h>

#define LEAST_SHARE 0.005 /* of the function, for a row of a call tree unless there is a --limit */

struct trees {
	struct function functions[2];
	struct call_tree list[2];
	size_t count;
};

static void print_folded(const struct collector *collector, struct printer *printer)
{
	const struct profile_output output = collector_output(printer);

	collector_warn_of_gaps(collector);
	if (folded_write(&collector->profile, &output) < 0)
		printer_no_memory(printer);
}

/* After the results, so that they do not push these off a terminal. */
static void give_advice(const struct collector *collector, struct printer *printer)
{
	collector_warn_of_switches(collector);
	view_warn_of_unknown_cgroups(&collector->profile, printer);
	if (collector->profile.details & DETAIL_CALLERS) {
		view_warn_of_flat_events(&collector->profile, printer);
		stack_advice_give(collector->resolver, &collector->stream.coverage.total, printer);
	}
}

static void print_rows(const struct collector *collector, const struct view *view, bool as_json,
		       struct printer *printer)
{
	const struct profile_output output = collector_output(printer);
	struct rows rows;

	if (rows_sum(&rows, &collector->profile, &view->grouping) < 0) {
		printer_no_memory(printer);
	} else if (as_json) {
		report_json_write_rows(collector, &rows, view->screen.limit);
	} else {
		preface_write(collector, &view->screen, &printer->out);
		table_write(&collector->profile, &rows, &view->screen, &output);
	}
	rows_free(&rows);
	give_advice(collector, printer);
}

static int check_call_graphs(const struct profile *profile, struct error *err)
{
	bool has_samples = false;

	for (size_t i = 0; i < profile->event_count; i++) {
		if (profile->events[i].samples && profile->events[i].has_callers)
			return 0;
		has_samples |= profile->events[i].samples > 0;
	}
	return error_set(err, -ENOENT, "%s",
			 has_samples ? "the recording has no call graphs; " CALL_GRAPH_REMEDY
				     : "there is no sample to find the function in");
}

static int add_tree(struct trees *trees, const struct profile *profile, const char *name, enum direction direction,
		    struct error *err)
{
	if (!name)
		return 0;

	const size_t at = trees->count++;
	const int rc = function_find(&trees->functions[at], profile, name, err);
	if (rc < 0)
		return rc;
	if (call_tree_build(&trees->list[at], profile, &trees->functions[at], direction) < 0)
		return error_no_memory(err);
	if (!trees->list[at].nodes.count)
		return error_set(err, -ENOENT, "'%s' is in no sample that was selected", name);
	return 0;
}

static int write_trees(struct trees *trees, const struct collector *collector, const struct screen *screen,
		       bool as_json, struct error *err)
{
	struct printer *printer = collector->failures.printer;
	const struct profile_output output = collector_output(printer);
	size_t tables = 0;

	if (!as_json)
		preface_write(collector, screen, &printer->out);
	for (size_t i = 0; i < trees->count; i++)
		tables += call_tree_roots(&trees->list[i]);

	const size_t limit = screen_rows(screen, &printer->out, tables, CALL_TABLE_OTHER_LINES);
	for (size_t i = 0; i < trees->count; i++) {
		if (call_tree_prune(&trees->list[i], &collector->profile, limit,
				    as_json || screen->has_limit ? 0 : LEAST_SHARE) < 0)
			return error_no_memory(err);
		if (!as_json)
			call_table_write(&collector->profile, &trees->list[i], screen, &output);
	}
	if (as_json)
		report_json_write_trees(collector, trees->list, trees->count);
	return 0;
}

static void print_trees(const struct collector *collector, const struct view *view, const struct read_options *options,
			struct printer *printer)
{
	const struct profile *profile = &collector->profile;
	struct trees trees = { 0 };
	struct error err;

	if (check_call_graphs(profile, &err) < 0) {
		printer_error(printer, "%s", err.text);
		return;
	}
	if (add_tree(&trees, profile, options->callers, DIRECTION_CALLERS, &err) < 0 ||
	    add_tree(&trees, profile, options->callees, DIRECTION_CALLEES, &err) < 0 ||
	    write_trees(&trees, collector, &view->screen, options->json, &err) < 0)
		printer_error(printer, "%s", err.text);
	give_advice(collector, printer);
	for (size_t i = 0; i < trees.count; i++) {
		call_tree_free(&trees.list[i]);
		function_free(&trees.functions[i]);
	}
}

enum exit_status report_run(const struct read_options *options, struct printer *printer)
{
	const bool shows_trees = options->callers || options->callees;
	struct collector collector = { .states_extent = !options->folded };
	struct view view;

	if (!view_init(&view, options, "comm,dso,sym", printer))
		return EXIT_USAGE;
	collector.profile.details = options->folded ? FOLDED_DETAILS
				    : shows_trees   ? CALL_TREE_DETAILS
						    : rows_details(&view.grouping);
	collector.profile.details |= options->inlined ? DETAIL_INLINED : 0;
	if (collector_read(&collector, options, printer)) {
		if (options->folded)
			print_folded(&collector, printer);
		else if (shows_trees)
			print_trees(&collector, &view, options, printer);
		else
			print_rows(&collector, &view, options->json, printer);
	}
	collector_free(&collector);
	return EXIT_SOUND;
}
