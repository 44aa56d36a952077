#include "fastread/cli/read_options.h"

#include <errno.h>
#include <getopt.h>
#include <stdlib.h>

#define IN(name) (1U << COMMAND_##name)
#define IN_ANY (~0U)
#define WITH_STACKS (IN(REPORT) | IN(FLAME) | IN(DIFF) | IN(EXPORT) | IN(PUSH))
#define WITH_SYMBOLS (WITH_STACKS | IN(TRACE) | IN(PACK))
#define NEEDS_OUTPUT (IN(UNPACK) | IN(PACK))
#define FIELD(name) offsetof(struct read_options, name)
#define FIRST_LONG_CODE 256
#define PLAIN_ARGUMENT 1 /* what getopt returns for one, given a leading '-' */
#define HELP_COLUMN 28

static const struct {
	const char *name, *arguments, *help;
} commands[] = {
	[COMMAND_REPORT] = { "report", "[FILE]...", "count the samples by process, image and symbol, or show callers" },
	[COMMAND_FLAME] = { "flame", "[FILE]...", "draw a flame graph, as a page or a picture" },
	[COMMAND_DIFF] = { "diff", "A [B]", "show what grew and what shrank from A to B" },
	[COMMAND_TRACE] = { "trace", "[FILE]...", "print the events in time order, from a live pipe too" },
	[COMMAND_LIST] = { "list", "[FILE]...", "print each file's times, samples, losses and top process" },
	[COMMAND_CHECK] = { "check", "[FILE]...", "verify a recording, and print its counts and losses" },
	[COMMAND_EXPORT] = { "export", "[FILE]...", "write pprof, or the text of perf script" },
	[COMMAND_PUSH] = { "push", "URL [FILE]...", "send profiles to Grafana Pyroscope" },
	[COMMAND_UNPACK] = { "unpack", "[FILE]...", "write a plain, closed perf.data that every viewer opens" },
	[COMMAND_PACK] = { "pack", "[FILE]...", "write one tar of recordings and their symbols, to read anywhere" },
};

static const struct option_spec {
	const char *name;
	char letter;
	const char *value; /* NULL for a switch */
	unsigned int commands;
	size_t field;
	const char *help;
	bool repeats; /* its field is a struct words */
} specs[] = {
	{ "input", 'i', "FILE", IN_ANY, FIELD(selection.inputs), "read a file, a folder or a pack; - is standard input",
	  true },
	{ "since", 0, "TIME", IN_ANY, FIELD(selection.since),
	  "start at a time such as 10:12:05, 2026-03-01 10:12 or -5min", false },
	{ "until", 0, "TIME", IN_ANY, FIELD(selection.until), "end at such a time", false },
	{ "pid", 'p', "PIDS", IN_ANY, FIELD(selection.pids), "take only these processes", true },
	{ "tid", 't', "TIDS", IN_ANY, FIELD(selection.tids), "take only these threads", true },
	{ "comm", 0, "NAMES", IN_ANY, FIELD(selection.comms), "take only threads with these names", true },
	{ "cgroup", 'G', "NAMES", IN_ANY, FIELD(selection.cgroups), "take only these cgroups, and those below them",
	  true },
	{ "cpu", 'C', "CPUS", IN_ANY, FIELD(selection.cpus), "take only these CPUs, such as 0,4-7", true },
	{ "event", 'e', "EVENTS", IN_ANY, FIELD(selection.events), "take only these events", true },
	{ "no-idle", 0, NULL, IN_ANY, FIELD(selection.no_idle), "leave out idle CPUs", false },
	{ "since-a", 0, "TIME", IN(DIFF), FIELD(baseline.since), "--since for A alone", false },
	{ "until-a", 0, "TIME", IN(DIFF), FIELD(baseline.until), "--until for A alone", false },
	{ "since-b", 0, "TIME", IN(DIFF), FIELD(since_b), "--since for B alone", false },
	{ "until-b", 0, "TIME", IN(DIFF), FIELD(until_b), "--until for B alone", false },
	{ "output", 'o', "FILE", NEEDS_OUTPUT | IN(FLAME) | IN(DIFF) | IN(EXPORT), FIELD(output), "write FILE", false },
	{ "sort", 's', "KEYS", IN(REPORT) | IN(DIFF), FIELD(sort),
	  "group by comm, pid, tid, cpu, cgroup, dso, sym, srcline", false },
	{ "children", 0, NULL, IN(REPORT) | IN(DIFF), FIELD(children), "also count for each function what it calls",
	  false },
	{ "callers", 0, "SYMBOL", IN(REPORT), FIELD(callers), "show who calls this function", false },
	{ "callees", 0, "SYMBOL", IN(REPORT), FIELD(callees), "show what this function calls", false },
	{ "limit", 'n', "ROWS", IN(REPORT) | IN(DIFF), FIELD(limit), "print at most ROWS for each event; 0 prints all",
	  false },
	{ "per-second", 0, NULL, IN(DIFF), FIELD(per_second), "compare rates, also for two whole commands", false },
	{ "folded", 0, NULL, IN(REPORT), FIELD(folded), "print stacks for flame-graph tools", false },
	{ "inline", 0, NULL, WITH_STACKS, FIELD(inlined), "count inlined functions as frames of their own", false },
	{ "reverse", 0, NULL, IN(FLAME) | IN(DIFF), FIELD(reverse), "draw from the innermost frame to its callers",
	  false },
	{ "title", 0, "TEXT", IN(FLAME) | IN(DIFF), FIELD(title), "the flame graph's heading", false },
	{ "summary", 0, NULL, IN(TRACE), FIELD(summary), "print each system call's count, errors and times", false },
	{ "min-duration", 0, "TIME", IN(TRACE), FIELD(min_duration), "take only system calls that last this long",
	  false },
	{ "time", 0, "FORM", IN(TRACE), FIELD(time_form), "start each line with a date or with seconds", false },
	{ "json", 0, NULL, IN(REPORT) | IN(DIFF) | IN(TRACE) | IN(LIST) | IN(CHECK), FIELD(json),
	  "print one JSON object", false },
	{ "strict", 0, NULL, IN(CHECK), FIELD(strict),
	  "also fail for disorder, loss, holes in a run or unknown processes", false },
	{ "format", 0, "FORMAT", IN(EXPORT), FIELD(format), "pprof or script", false },
	{ "service", 0, "NAME", IN(PUSH), FIELD(service), "the service that all samples belong to", false },
	{ "label", 0, "LABEL", IN(PUSH), FIELD(labels), "add NAME=VALUE to each profile", true },
	{ "credentials", 0, "FILE", IN(PUSH), FIELD(credentials), "read the credentials from FILE, not the environment",
	  false },
	{ "timeout", 0, "TIME", IN(PUSH), FIELD(timeout), "give up on a request after this long", false },
	{ "no-dwarf", 0, NULL, IN(PACK), FIELD(no_dwarf), "leave out source lines and inlined frames", false },
	{ "symfs", 0, "DIR", WITH_SYMBOLS, FIELD(symfs), "look for the recorded system's binaries under DIR", false },
	{ "buildid-dir", 0, "DIR", WITH_SYMBOLS, FIELD(buildid_dir), "use the store in DIR instead of ~/.debug",
	  false },
	{ "kallsyms", 0, "FILE", WITH_SYMBOLS, FIELD(kallsyms), "take the kernel's symbols from this copy of kallsyms",
	  false },
	{ "help", 'h', NULL, IN_ANY, FIELD(help), "print this help", false },
	{ "version", 0, NULL, IN_ANY, FIELD(version), "print the version", false },
};

_Static_assert(ARRAY_SIZE(specs) <= 64, "the options that were given are the bits of one word");

static bool is_for(const struct option_spec *spec, size_t command)
{
	return spec->commands >> command & 1;
}

static int usage_error(struct error *err, const char *before, const char *word, const char *after)
{
	return error_set_kind(err, ERROR_USAGE, -EINVAL, "%s%s%s; see `fastread --help`", before, word, after);
}

static int code_of(size_t index)
{
	return specs[index].letter ? specs[index].letter : FIRST_LONG_CODE + (int)index;
}

static const struct option_spec *spec_of(int code)
{
	for (size_t i = 0; i < ARRAY_SIZE(specs); i++) {
		if (code_of(i) == code)
			return &specs[i];
	}
	return NULL;
}

static int set_command(struct read_options *options, const char *word, struct error *err)
{
	for (size_t command = COMMAND_REPORT; command < ARRAY_SIZE(commands); command++) {
		if (strcmp(word, commands[command].name) == 0) {
			options->command = (enum command)command;
			return 0;
		}
	}

	struct buf names = { 0 };
	for (size_t command = COMMAND_REPORT; command < ARRAY_SIZE(commands); command++)
		buf_printf(&names, "%s %s", names.size ? "," : "' is not one of", commands[command].name);

	const int rc = usage_error(err, "'", word, buf_text(&names));
	buf_free(&names);
	return rc;
}

static void add_word(struct words *words, const char *word)
{
	words->list[words->count++] = word;
}

/* After the command, any plain word is an input, which is what a shell makes of `-i perf.data.*`. */
static int take_word(struct read_options *options, const char *word, struct error *err)
{
	if (options->command == COMMAND_NONE)
		return set_command(options, word, err);
	if (options->command == COMMAND_PUSH && !options->url)
		options->url = word;
	else
		add_word(&options->selection.inputs, word);
	return 0;
}

static int take_option(struct read_options *options, const struct option_spec *spec, const char *value,
		       struct error *err)
{
	void *field = (char *)options + spec->field;

	if (spec->value && !*value)
		return usage_error(err, "--", spec->name, " needs a value");
	if (spec->repeats)
		add_word(field, value);
	else if (spec->value)
		*(const char **)field = value;
	else
		*(bool *)field = true;
	return 0;
}

static int refuse_option(int code, const char *word, struct error *err)
{
	const struct option_spec *spec = spec_of(optopt);
	const char letter[] = { '-', (char)optopt, 0 };

	if (spec)
		return usage_error(err, "--", spec->name, code == ':' ? " needs a value" : " takes no value");
	return usage_error(err, "'", optopt ? letter : word, "' is not an option, or is short for several");
}

/* Sets a bit in *used for each option given. */
static int take_arguments(struct read_options *options, int argc, char **argv, uint64_t *used, struct error *err)
{
	struct option longs[ARRAY_SIZE(specs) + 1] = { 0 };
	char letters[2 * ARRAY_SIZE(specs) + 3] = "-:";
	size_t length = strlen(letters);
	int rc = 0;

	for (size_t i = 0; i < ARRAY_SIZE(specs); i++) {
		longs[i] = (struct option){ specs[i].name, specs[i].value ? required_argument : no_argument, NULL,
					    code_of(i) };
		if (specs[i].letter)
			letters[length++] = specs[i].letter;
		if (specs[i].letter && specs[i].value)
			letters[length++] = ':';
	}
	optind = 0;
	for (int code; rc == 0 && (code = getopt_long(argc, argv, letters, longs, NULL)) != -1;) {
		const struct option_spec *spec = spec_of(code);

		if (spec) {
			*used |= UINT64_C(1) << (spec - specs);
			rc = take_option(options, spec, optarg, err);
		} else if (code == PLAIN_ARGUMENT) {
			rc = take_word(options, optarg, err);
		} else {
			rc = refuse_option(code, argv[optind - 1], err);
		}
	}
	for (int i = optind; i < argc && rc == 0; i++)
		rc = take_word(options, argv[i], err);
	return rc;
}

static int check_combination(const struct read_options *options, uint64_t used, struct error *err)
{
	const struct words *inputs = &options->selection.inputs;
	size_t pipes = 0;

	if (options->command == COMMAND_NONE)
		return usage_error(err, "name a command, ", "such as report, flame or trace", "");
	for (size_t i = 0; i < ARRAY_SIZE(specs); i++) {
		if ((used >> i & 1) && !is_for(&specs[i], options->command))
			return error_set_kind(err, ERROR_USAGE, -EINVAL,
					      "--%s is not an option of %s; see `fastread --help`", specs[i].name,
					      commands[options->command].name);
	}
	if ((NEEDS_OUTPUT >> options->command & 1) && !options->output)
		return usage_error(err, commands[options->command].name, " needs ", "-o FILE");
	if (options->command == COMMAND_PUSH && !options->url)
		return usage_error(err, "push needs ", "the server's URL", "");
	if (options->folded && (options->json || options->sort))
		return usage_error(err, "--folded cannot go with ", options->json ? "--json" : "--sort", "");
	for (size_t i = 0; i < inputs->count; i++)
		pipes += strcmp(inputs->list[i], "-") == 0;
	if (pipes > 1 || (pipes && options->command == COMMAND_DIFF && inputs->count == 1))
		return usage_error(err, "", "standard input", " can be read only once");
	return 0;
}

/* A is the first input and B the last, so one input is both. */
static int part_sides(struct read_options *options, struct error *err)
{
	struct selection *a = &options->baseline, *b = &options->selection;
	const char *since_a = a->since, *until_a = a->until;

	if (b->inputs.count > 2)
		return usage_error(err, "diff compares two inputs; ", "for several files, name their folder", "");
	if (b->inputs.count == 1 && !since_a && !until_a && !options->since_b && !options->until_b)
		return usage_error(err, "diff needs two inputs, ",
				   "or one with two windows, such as --until-a and --since-b", "");
	*a = *b;
	a->inputs.count = 1;
	a->since = since_a ? since_a : a->since;
	a->until = until_a ? until_a : a->until;
	b->inputs = (struct words){ b->inputs.list + b->inputs.count - 1, 1 };
	b->since = options->since_b ? options->since_b : b->since;
	b->until = options->until_b ? options->until_b : b->until;
	return 0;
}

int read_options_parse(struct read_options *out, int argc, char **argv, struct error *err)
{
	const size_t room = (size_t)argc + 1;
	uint64_t used = 0;

	*out = (struct read_options){ .words = calloc(room, ARRAY_SIZE(specs) * sizeof(const char *)) };
	if (!out->words)
		return error_no_memory(err);
	for (size_t i = 0; i < ARRAY_SIZE(specs); i++) {
		if (specs[i].repeats)
			((struct words *)(void *)((char *)out + specs[i].field))->list = out->words + i * room;
	}

	int rc = take_arguments(out, argc, argv, &used, err);
	if (rc < 0 || out->help || out->version)
		return rc;
	out->selection.is_default = !out->selection.inputs.count;
	if (out->selection.is_default)
		add_word(&out->selection.inputs, "perf.data");
	rc = check_combination(out, used, err);
	return rc == 0 && out->command == COMMAND_DIFF ? part_sides(out, err) : rc;
}

void read_options_free(struct read_options *options)
{
	free(options->words);
	options->words = NULL;
}

static void describe_option(const struct option_spec *spec, struct buf *out)
{
	const size_t start = out->size;

	if (spec->letter)
		buf_printf(out, "  -%c, ", spec->letter);
	buf_printf(out, "%*s--%s %s", spec->letter ? 0 : 6, "", spec->name, spec->value ? spec->value : "");
	buf_printf(out, "%*s%s\n", (int)sub_or_zero(start + HELP_COLUMN, out->size), "", spec->help);
}

void read_options_help(enum command command, struct buf *out)
{
	const bool all = command == COMMAND_NONE;

	buf_printf(out, "Usage: fastread %s [OPTION]... %s\n", all ? "COMMAND" : commands[command].name,
		   all ? "[FILE]..." : commands[command].arguments);
	buf_printf(out,
		   "Reads what fastrec or perf recorded: by default perf.data, or else the rotated files here.\n\n");
	for (size_t i = COMMAND_REPORT; i < ARRAY_SIZE(commands); i++) {
		if (all || i == command)
			buf_printf(out, "  %-8s%s\n", commands[i].name, commands[i].help);
	}
	buf_printf(out, "\nOptions%s:\n", all ? " (`fastread COMMAND --help` has those of one command)" : "");
	for (size_t i = 0; i < ARRAY_SIZE(specs); i++) {
		if (all || is_for(&specs[i], command))
			describe_option(&specs[i], out);
	}
}
