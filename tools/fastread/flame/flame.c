/*
 * fastread flame, and fastread diff -o: write a flame graph as a page or as a picture.
 */
#include "fastread/commands.h"

#include "base/system/file.h"
#include "fastread/export/view_output.h"
#include "fastread/flame/captions.h"
#include "profile/flame/page.h"
#include "profile/flame/picture.h"

#include <errno.h>
#include <fcntl.h>
#include <strings.h>
#include <unistd.h>

#define DEFAULT_OUTPUT "flame.html"

struct flame {
	struct read_options options; /* with an output */
	struct printer *printer;
	bool is_picture;
	struct collector collector;
	struct view_output output;
};

static bool has_ending(const char *path, const char *ending)
{
	const char *dot = strrchr(file_name_of(path), '.');

	return dot && strcasecmp(dot, ending) == 0;
}

/* A page under a name such as out.png would open in nothing. */
static int choose_format(struct flame *flame, struct error *err)
{
	const char *path = flame->options.output;
	const bool is_to_stdout = is_for_stdout(&flame->options);

	flame->is_picture = has_ending(path, ".svg");
	if (is_to_stdout && isatty(STDOUT_FILENO))
		return error_set_kind(err, ERROR_USAGE, -EINVAL,
				      "-o - would print a page on the terminal; redirect it, or give -o a name");
	if (is_to_stdout || flame->is_picture || has_ending(path, ".html") || has_ending(path, ".htm"))
		return 0;
	return error_set_kind(
		err, ERROR_USAGE, -EINVAL,
		"cannot tell the format of -o %s; end the name in .html for a page, or in .svg for a picture", path);
}

/* The user did not name this file, so it is replaced only if it is an earlier flame graph. */
static int check_default_output(struct error *err)
{
	char start[FLAME_PAGE_START_SIZE + 1] = "";
	int fd = open(DEFAULT_OUTPUT, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	const bool is_free = fd < 0 ? errno == ENOENT : read(fd, start, FLAME_PAGE_START_SIZE) == 0;

	file_close(&fd);
	if (is_free || flame_is_page(start))
		return 0;
	return error_set(err, -EEXIST, "%s exists, and is not a flame graph of fastread's; give -o a name",
			 DEFAULT_OUTPUT);
}

static void warn_of_other_events(const struct flame_graph *graph, struct printer *printer)
{
	const struct measures *measures = &graph->measures;
	const char *shown = measures->list[measures->first].sides[SIDE_B].name;

	if (measures->count > 1 && shown)
		printer_warn(printer, "the picture shows only %s; --event chooses another, such as %s", shown,
			     measures->list[measures->first ? 0 : 1].sides[SIDE_B].name);
}

static void write_graph(struct flame *flame, const struct flame_graph *graph)
{
	struct printer *printer = flame->printer;
	const struct profile_output *sink = &flame->output.sink;

	collector_warn_of_gaps(&flame->collector);
	if (graph->config.advice)
		printer_warn(printer, "%s", graph->config.advice);
	if (flame->is_picture)
		warn_of_other_events(graph, printer);
	if ((flame->is_picture ? flame_picture_write : flame_page_write)(graph, sink) < 0)
		printer_no_memory(printer);
	else if (view_output_finish(&flame->output))
		printer_warn(printer, "wrote %s; open it in a browser", flame->options.output);
}

static void explain_emptiness(const struct flame *flame)
{
	const struct profile *profile = &flame->collector.profile;
	const char *names[SIDE_COUNT] = { NULL, NULL };

	for (size_t i = profile->event_count; i--;) {
		if (profile->events[i].samples)
			names[profile->events[i].is_baseline ? SIDE_A : SIDE_B] = profile->events[i].name;
	}
	if (names[SIDE_A] && names[SIDE_B])
		printer_error(flame->printer,
			      "A has samples of %s and B of %s, which cannot be compared; record both with the same -e",
			      names[SIDE_A], names[SIDE_B]);
	else
		printer_error(flame->printer,
			      "%s no samples to draw; `fastread list` shows what was recorded, and when",
			      names[SIDE_A]   ? "B has"
			      : names[SIDE_B] ? "A has"
					      : "there are");
}

static void draw(struct flame *flame)
{
	struct flame_graph graph = { .profile = &flame->collector.profile };
	struct captions captions = { 0 };

	graph.config.is_reversed = flame->options.reverse;
	graph.config.prefers_sum = flame->options.selection.events.count;
	if (!captions_write(&captions, &flame->options, &flame->collector, &graph.config) ||
	    flame_graph_build(&graph) < 0)
		printer_no_memory(flame->printer);
	else if (!graph.measures.count)
		explain_emptiness(flame);
	else
		write_graph(flame, &graph);
	flame_graph_free(&graph);
	captions_free(&captions);
}

static enum exit_status run(const struct read_options *options, struct printer *printer, bool has_timeline)
{
	struct flame flame = { .options = *options, .printer = printer };
	struct error err;

	if (!options->output)
		flame.options.output = DEFAULT_OUTPUT;
	if (choose_format(&flame, &err) < 0) {
		printer_error(printer, "%s", err.text);
		return EXIT_USAGE;
	}
	if (!options->output && check_default_output(&err) < 0) {
		printer_error(printer, "%s", err.text);
		return EXIT_FAILED;
	}
	flame.collector.profile.details = FLAME_DETAILS | (options->inlined ? DETAIL_INLINED : 0) |
					  (has_timeline && !flame.is_picture ? DETAIL_TIME : 0);
	if (view_output_open(&flame.output, &flame.options, "write a flame graph", false, printer) &&
	    collector_read(&flame.collector, &flame.options, printer))
		draw(&flame);
	collector_free(&flame.collector);
	view_output_close(&flame.output);
	return EXIT_SOUND;
}

enum exit_status flame_run(const struct read_options *options, struct printer *printer)
{
	return run(options, printer, true);
}

enum exit_status flame_diff_run(const struct read_options *options, struct printer *printer)
{
	return run(options, printer, false);
}
