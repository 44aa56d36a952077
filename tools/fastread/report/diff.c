/*
 * fastread diff: prints what grew and what shrank from one recording, or one window, to another.
 */
#include "fastread/commands.h"

#include "fastread/report/preface.h"
#include "fastread/report/report_json.h"
#include "fastread/report/view.h"
#include "profile/change_table.h"

/* The first of a side's events that have samples and no partner. */
static const char *lone_event(const struct profile *profile, const struct pairs *pairs, bool is_baseline, size_t *count)
{
	const char *name = NULL;

	*count = 0;
	for (size_t i = profile->event_count; i--;) {
		const struct profile_event *event = &profile->events[i];

		if (event->samples && event->is_baseline == is_baseline && pairs->of_event[i] == NO_PAIR) {
			name = event->name;
			++*count;
		}
	}
	return name;
}

static void refuse(const struct profile *profile, const struct pairs *pairs, struct printer *printer)
{
	size_t count;
	const char *a = lone_event(profile, pairs, true, &count), *b = lone_event(profile, pairs, false, &count);

	if (a && b)
		printer_error(printer,
			      "A has %s and B has %s, which cannot be compared; record both with the same event", a, b);
	else
		printer_error(printer,
			      "%s no samples to compare; `fastread list` shows the times that a recording covers",
			      a	  ? "B has"
			      : b ? "A has"
				  : "A and B have");
}

static void give_advice(const struct collector *collector, const struct changes *changes, struct printer *printer)
{
	for (enum side side = SIDE_A; side <= SIDE_B; side++) {
		size_t count;
		const char *name = lone_event(&collector->profile, &changes->pairs, side == SIDE_A, &count);

		if (name)
			printer_warn(printer, "only %s has samples of %s%s, which are left out",
				     side == SIDE_A ? "A" : "B", name, count > 1 ? " and of other events" : "");
	}
	if (changes->rows->grouping->with_children)
		view_warn_of_flat_events(&collector->profile, printer);
	view_warn_of_unknown_cgroups(&collector->profile, printer);
	collector_warn_of_gaps(collector);
}

/* A side without symbols makes each of its functions seem to come or go. */
static void write_preface(const struct collector *collector, const struct screen *screen, struct buf *out)
{
	preface_write_side(collector, true, out);
	preface_write_side(collector, false, out);
	if (collector->profile.unknown_symbol)
		preface_write_unresolved(collector, screen, out);
	screen_wrap(screen, out, 0);
}

static void print_changes(const struct collector *collector, const struct view *view, bool as_json,
			  struct printer *printer)
{
	const struct profile *profile = &collector->profile;
	const struct profile_output output = collector_output(printer);
	struct changes changes = { 0 };
	struct rows rows;

	if (rows_sum(&rows, profile, &view->grouping) < 0 || changes_find(&changes, profile, &rows) < 0) {
		printer_no_memory(printer);
	} else if (!changes.pairs.count) {
		refuse(profile, &changes.pairs, printer);
	} else if (as_json) {
		report_json_write_changes(collector, &changes, view->screen.limit);
		give_advice(collector, &changes, printer);
	} else {
		write_preface(collector, &view->screen, &printer->out);
		change_table_write(profile, &changes, &view->screen, &output);
		give_advice(collector, &changes, printer);
	}
	changes_free(&changes);
	rows_free(&rows);
}

enum exit_status diff_run(const struct read_options *options, struct printer *printer)
{
	struct collector collector = { 0 };
	struct view view;

	/* Two builds often differ in the names of their commands and files. */
	if (!view_init(&view, options, "sym", printer))
		return EXIT_USAGE;
	if (options->output)
		return flame_diff_run(options, printer);
	view.grouping.spans_builds = true;
	collector.profile.details = rows_details(&view.grouping) | (options->inlined ? DETAIL_INLINED : 0);
	if (collector_read(&collector, options, printer))
		print_changes(&collector, &view, options->json, printer);
	collector_free(&collector);
	return EXIT_SOUND;
}
