#include "fastread/cli/read_options.h"

#include <errno.h>
#include <getopt.h>
#include <stdlib.h>

#define IN(command) (1U << (command))
#define IN_ANY (~0U)
#define WITH_SYMBOLS (IN(COMMAND_TRACE) | IN(COMMAND_REPORT) | IN(COMMAND_PACK))
#define WITH_OUTPUT (IN(COMMAND_UNPACK) | IN(COMMAND_PACK))
#define FIELD(name) offsetof(struct read_options, name)
#define FIRST_LONG_CODE 256
#define PLAIN_ARGUMENT 1 /* what getopt returns for one, given a leading '-' */

static const struct {
	const char *name, *help;
} commands[] = {
	[COMMAND_TRACE] = { "trace", "print the events in time order, from a live pipe too" },
	[COMMAND_REPORT] = { "report", "count the samples by process, image and symbol" },
	[COMMAND_CHECK] = { "check", "verify a recording, and print its counts and losses" },
	[COMMAND_UNPACK] = { "unpack", "write a plain, closed perf.data that every viewer opens" },
	[COMMAND_PACK] = { "pack", "write one tar of recordings and their symbols, to read anywhere" },
};

static const struct option_spec {
	const char *name;
	char letter;
	const char *value; /* NULL for a switch */
	unsigned int commands;
	size_t field;
	const char *help;
} specs[] = {
	{ "input", 'i', "FILE", IN_ANY, FIELD(inputs), "read FILE (default perf.data), or - for standard input" },
	{ "output", 'o', "FILE", WITH_OUTPUT, FIELD(output), "write FILE" },
	{ "sort", 's', "KEYS", IN(COMMAND_REPORT), FIELD(sort),
	  "group by comm, pid, tid, cpu, dso, sym, srcline (default comm,dso,sym)" },
	{ "folded", 0, NULL, IN(COMMAND_REPORT), FIELD(folded), "print stacks for flame-graph tools" },
	{ "inline", 0, NULL, IN(COMMAND_REPORT), FIELD(inlined), "count inlined functions as frames of their own" },
	{ "json", 0, NULL, IN(COMMAND_REPORT) | IN(COMMAND_CHECK), FIELD(json), "print one JSON object" },
	{ "strict", 0, NULL, IN(COMMAND_CHECK), FIELD(strict),
	  "also fail for disorder, loss, holes in a run or unknown processes" },
	{ "no-dwarf", 0, NULL, IN(COMMAND_PACK), FIELD(no_dwarf), "leave out source lines and inlined frames" },
	{ "symfs", 0, "DIR", WITH_SYMBOLS, FIELD(symfs), "look for the recorded system's binaries under DIR" },
	{ "buildid-dir", 0, "DIR", WITH_SYMBOLS, FIELD(buildid_dir), "use the store in DIR instead of ~/.debug" },
	{ "kallsyms", 0, "FILE", WITH_SYMBOLS, FIELD(kallsyms),
	  "take the kernel's symbols from this copy of kallsyms" },
	{ "help", 'h', NULL, IN_ANY, FIELD(help), "print this help" },
	{ "version", 0, NULL, IN_ANY, FIELD(version), "print the version" },
};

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
	for (size_t command = COMMAND_TRACE; command < ARRAY_SIZE(commands); command++) {
		if (strcmp(word, commands[command].name) == 0) {
			options->command = (enum command)command;
			return 0;
		}
	}
	return usage_error(err, "'", word, "' is not one of the commands trace, report, check, unpack and pack");
}

/* After the command, any plain word is an input, which is what a shell makes of `-i perf.data.*`. */
static int take_word(struct read_options *options, const char *word, struct error *err)
{
	if (options->command == COMMAND_NONE)
		return set_command(options, word, err);
	options->inputs[options->input_count++] = word;
	return 0;
}

static int take_option(struct read_options *options, const struct option_spec *spec, const char *value,
		       struct error *err)
{
	void *field = (char *)options + spec->field;

	if (spec->value && !*value)
		return usage_error(err, "--", spec->name, " needs a value");
	if (spec->field == FIELD(inputs))
		options->inputs[options->input_count++] = value;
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
static int take_arguments(struct read_options *options, int argc, char **argv, unsigned int *used, struct error *err)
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
			*used |= 1U << (spec - specs);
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

static int check_combination(const struct read_options *options, unsigned int used, struct error *err)
{
	size_t pipes = 0;

	if (options->command == COMMAND_NONE)
		return usage_error(err, "name a command: ", "trace, report, check, unpack or pack", "");
	for (size_t i = 0; i < ARRAY_SIZE(specs); i++) {
		if ((used >> i & 1) && !(specs[i].commands & IN(options->command)))
			return error_set_kind(err, ERROR_USAGE, -EINVAL,
					      "--%s is not an option of %s; see `fastread --help`", specs[i].name,
					      commands[options->command].name);
	}
	if ((IN(options->command) & WITH_OUTPUT) && !options->output)
		return usage_error(err, commands[options->command].name, " needs ", "-o FILE");
	if (options->folded && (options->json || options->sort))
		return usage_error(err, "--folded cannot go with ", options->json ? "--json" : "--sort", "");
	for (size_t i = 0; i < options->input_count; i++)
		pipes += strcmp(options->inputs[i], "-") == 0;
	return pipes > 1 ? usage_error(err, "", "standard input", " can be read only once") : 0;
}

int read_options_parse(struct read_options *out, int argc, char **argv, struct error *err)
{
	unsigned int used = 0;

	*out = (struct read_options){ .inputs = calloc((size_t)argc + 1, sizeof(const char *)) };
	if (!out->inputs)
		return error_no_memory(err);

	const int rc = take_arguments(out, argc, argv, &used, err);
	if (rc < 0 || out->help || out->version)
		return rc;
	if (!out->input_count)
		out->inputs[out->input_count++] = "perf.data";
	return check_combination(out, used, err);
}

void read_options_free(struct read_options *options)
{
	free(options->inputs);
	options->inputs = NULL;
}

static void describe_option(const struct option_spec *spec, bool with_commands, struct buf *out)
{
	const size_t start = out->size;
	const char *separator = "";

	if (spec->letter)
		buf_printf(out, "  -%c, ", spec->letter);
	buf_printf(out, "%*s--%s %s", spec->letter ? 0 : 6, "", spec->name, spec->value ? spec->value : "");
	buf_printf(out, "%*s", (int)sub_or_zero(start + 25, out->size), "");
	for (size_t command = COMMAND_TRACE; command < ARRAY_SIZE(commands); command++) {
		if (with_commands && spec->commands != IN_ANY && (spec->commands & IN(command))) {
			buf_printf(out, "%s%s", separator, commands[command].name);
			separator = ", ";
		}
	}
	buf_printf(out, "%s%s\n", *separator ? ": " : "", spec->help);
}

void read_options_help(enum command command, struct buf *out)
{
	const bool all = command == COMMAND_NONE;

	buf_printf(out, "Usage: fastread %s [OPTION]... [FILE]...\n", all ? "COMMAND" : commands[command].name);
	buf_printf(
		out,
		"Reads what fastrec or perf recorded, or a pack. Several files are read in turn, as one stream.\n\n");
	for (size_t i = COMMAND_TRACE; i < ARRAY_SIZE(commands); i++) {
		if (all || i == command)
			buf_printf(out, "  %-8s%s\n", commands[i].name, commands[i].help);
	}
	buf_printf(out, "\nOptions:\n");
	for (size_t i = 0; i < ARRAY_SIZE(specs); i++) {
		if (all || (specs[i].commands & IN(command)))
			describe_option(&specs[i], all, out);
	}
}
