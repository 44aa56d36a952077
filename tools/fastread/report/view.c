#include "fastread/report/view.h"

#include "base/text/units.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

#define USUAL_COLUMNS 80
#define USUAL_LINES 24

struct choice {
	const char *name;
	bool is_made;
};

/* Refuses a choice together with any of the others. */
static int exclude(struct choice choice, const struct choice *others, struct error *err)
{
	for (; choice.is_made && others->name; others++) {
		if (others->is_made)
			return error_set_kind(err, ERROR_USAGE, -EINVAL, "%s cannot go with %s; see `fastread --help`",
					      choice.name, others->name);
	}
	return 0;
}

static int check_choices(const struct read_options *options, struct error *err)
{
	const struct choice tree = { options->callers ? "--callers" : "--callees",
				     options->callers || options->callees },
			    children = { "--children", options->children }, limit = { "--limit", options->limit },
			    sort = { "--sort", options->sort }, json = { "--json", options->json }, end = { 0 };

	if (exclude((struct choice){ "--folded", options->folded }, (struct choice[]){ tree, children, limit, end },
		    err) < 0 ||
	    exclude(tree, (struct choice[]){ children, sort, end }, err) < 0 ||
	    exclude((struct choice){ "-o, which draws a flame graph,", options->output },
		    (struct choice[]){ children, limit, sort, json, end }, err) < 0)
		return -EINVAL;
	if (!options->output && (options->reverse || options->title))
		return error_set_kind(err, ERROR_USAGE, -EINVAL, "--%s is for a flame graph; add -o FILE",
				      options->reverse ? "reverse" : "title");
	return 0;
}

/* A terminal on a serial line, or in a container, may not know its size. */
static size_t size_or_else(uint16_t size, const char *variable, size_t usual)
{
	const char *text = getenv(variable);
	struct error err;
	uint64_t given = 0;

	if (size)
		return size;
	return text && units_parse_count(text, &given, &err) == 0 && given && given <= UINT16_MAX ? given : usual;
}

static int init_screen(struct screen *screen, const struct read_options *options, struct error *err)
{
	struct winsize size = { 0 };
	uint64_t limit = 0;

	if (options->limit && units_parse_count(options->limit, &limit, err) < 0)
		return error_set_kind(err, ERROR_USAGE, -EINVAL,
				      "--limit takes a number of rows, or 0 for all, and '%s' is none", options->limit);
	screen->has_limit = options->limit;
	screen->limit = limit ? limit : NO_LIMIT;
	if (options->json || options->folded || ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) < 0)
		return 0;
	screen->columns = size_or_else(size.ws_col, "COLUMNS", USUAL_COLUMNS);
	screen->lines = size_or_else(size.ws_row, "LINES", USUAL_LINES);
	return 0;
}

bool view_init(struct view *out, const struct read_options *options, const char *keys, struct printer *printer)
{
	struct error err;

	*out = (struct view){ .grouping.with_children = options->children };
	if (check_choices(options, &err) < 0 || init_screen(&out->screen, options, &err) < 0 ||
	    sort_keys_parse(&out->grouping.keys, options->sort ? options->sort : keys, &err) < 0) {
		printer_error(printer, "%s", err.text);
		return false;
	}
	out->grouping.hides_idle = out->screen.columns;
	return true;
}

void view_warn_of_flat_events(const struct profile *profile, struct printer *printer)
{
	const struct profile_event *first = NULL;
	bool has_others = false;

	for (size_t i = 0; i < profile->event_count; i++) {
		if (!profile->events[i].samples || profile->events[i].has_callers)
			continue;
		first = first ? first : &profile->events[i];
		has_others |= strcmp(first->name, profile->events[i].name) != 0;
	}
	if (first)
		printer_warn(printer, "%s%s no call graphs, so nothing is known of callers; " CALL_GRAPH_REMEDY,
			     first->name, has_others ? " and others have" : " has");
}

void view_warn_of_unknown_cgroups(const struct profile *profile, struct printer *printer)
{
	if (!(profile->details & DETAIL_CGROUP) || !profile->cells.count)
		return;
	for (uint32_t i = 0; i < profile->threads.count; i++) {
		if (profile_thread(profile, i)->cgroup)
			return;
	}
	printer_warn(printer, "no sample names its cgroup, which --sort cgroup needs; record with --all-cgroups");
}
