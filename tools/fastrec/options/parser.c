/* Splits argv into flags by perf's rules: bundles, attached values, unique abbreviations and --no-. */
#include "fastrec/options/table.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

struct parser {
	struct options *options;
	char *const *next; /* the arguments not read yet */
	struct error *err;
};

struct match {
	const struct option_spec *spec;
	bool negated;
};

/* How well some text fits a flag. Only the best fits compete. */
enum fit {
	FIT_NONE,
	FIT_START_OF_OUR_OPPOSITE,
	FIT_START_OF_OPPOSITE,
	FIT_START_OF_OURS,
	FIT_START,
	FIT_OPPOSITE,
	FIT_EXACT,
};

/* The long name without its dashes, or that of the opposite. */
struct spelling {
	char text[40];
};

static struct spelling spell(struct match match)
{
	const char *name = match.spec->name;
	struct spelling spelling;

	if (match.negated && strncmp(name, "no-", 3) == 0)
		snprintf(spelling.text, sizeof(spelling.text), "%s", name + 3);
	else
		snprintf(spelling.text, sizeof(spelling.text), "%s%s", match.negated ? "no-" : "", name);
	return spelling;
}

static enum fit fit_of(struct match match, const char *text, size_t length)
{
	if (!match.spec->name || length == 0)
		return FIT_NONE;

	const struct spelling spelling = spell(match);
	if (strncmp(spelling.text, text, length) != 0)
		return FIT_NONE;
	if (spelling.text[length] == '\0')
		return match.negated ? FIT_OPPOSITE : FIT_EXACT;
	if (match.negated)
		return match.spec->ours ? FIT_START_OF_OUR_OPPOSITE : FIT_START_OF_OPPOSITE;
	return match.spec->ours ? FIT_START_OF_OURS : FIT_START;
}

/* Fills in the first two of the flags that fit best, and returns how well they do. */
static enum fit find_best(const char *text, size_t length, struct match best[2])
{
	enum fit best_fit = FIT_NONE;

	best[0] = best[1] = (struct match){ 0 };
	for (size_t i = 0; i < 2 * option_count; i++) {
		const struct match match = { &option_table[i / 2], i % 2 == 1 };
		const enum fit fit = fit_of(match, text, length);

		if (fit > best_fit) {
			best_fit = fit;
			best[0] = match;
			best[1].spec = NULL;
		} else if (fit == best_fit && fit != FIT_NONE && !best[1].spec) {
			best[1] = match;
		}
	}
	return best_fit;
}

/* Runs the setter. shown is the flag as the user would know it. */
static int apply(struct parser *parser, struct match match, const char *shown, const char *value)
{
	const struct option_spec *spec = match.spec;
	struct error *err = parser->err;

	if (spec->group == GROUP_REFUSED && !match.negated)
		return error_set_kind(err, ERROR_USAGE, -ENOTSUP, "%s is not supported: %s", shown, spec->help);
	if (value && (!spec->value || match.negated))
		return error_set_kind(err, ERROR_USAGE, -EINVAL, "%s takes no value; leave out '%s'", shown, value);
	if (!value && spec->value && !spec->optional && !match.negated) {
		if (!*parser->next)
			return error_set_kind(err, ERROR_USAGE, -EINVAL, "%s needs a value; write %s %s", shown, shown,
					      spec->value);
		value = *parser->next++;
	}
	parser->options->flag_before_command = spec->optional && !value && !match.negated ? spec->name : NULL;

	const struct option_use use = { parser->options, (uint8_t *)parser->options + spec->field, value,
					match.negated };

	if (match.negated && !spec->two_way) {
		if (spec->unset)
			spec->unset(parser->options);
		else
			memset(use.field, 0, spec->field_size);
		return 0;
	}

	const int rc = spec->set ? spec->set(&use, err) : 0;
	return rc < 0 ? error_set_kind(err, err->kind, rc, "%s: %s", shown, err->text) : 0;
}

/* text follows the two dashes. A blank does for '=', since some callers pass a flag and its value as one argument. */
static int parse_long(struct parser *parser, const char *text)
{
	if (strncmp(text, "no-no-", 6) == 0) /* perf's other spelling for the opposite of --no-inherit */
		text += 6;

	const size_t length = strcspn(text, "= ");
	struct match best[2];
	char shown[sizeof(struct spelling) + 2];

	if (find_best(text, length, best) == FIT_NONE)
		return error_set_kind(parser->err, ERROR_USAGE, -EINVAL,
				      "unknown option '--%.*s'; fastrec --help lists them", (int)length, text);
	if (best[1].spec)
		return error_set_kind(parser->err, ERROR_USAGE, -EINVAL,
				      "'--%.*s' could mean --%s or --%s; write more of it", (int)length, text,
				      spell(best[0]).text, spell(best[1]).text);
	snprintf(shown, sizeof(shown), "--%s", spell(best[0]).text);
	return apply(parser, best[0], shown, text[length] ? text + length + 1 : NULL);
}

static const struct option_spec *find_letter(char letter)
{
	for (size_t i = 0; i < option_count; i++)
		if (option_table[i].letter == letter)
			return &option_table[i];
	return NULL;
}

/* text follows the dash. The first letter that takes a value takes the rest, as in -agF99 or "-F 99". */
static int parse_letters(struct parser *parser, const char *text)
{
	struct match best[2];

	if (find_best(text, strcspn(text, "="), best) == FIT_EXACT)
		return error_set_kind(parser->err, ERROR_USAGE, -EINVAL,
				      "'-%s' has one dash, so it would be read letter by letter; write --%s", text,
				      text);
	for (const char *at = text; *at; at++) {
		const struct match match = { find_letter(*at), false };
		const char shown[] = { '-', *at, '\0' };

		if (!match.spec)
			return error_set_kind(parser->err, ERROR_USAGE, -EINVAL,
					      "unknown option '%s'; fastrec --help lists them", shown);

		const char *rest = at + 1 + strspn(at + 1, " ");
		const int rc = apply(parser, match, shown, match.spec->value && *rest ? rest : NULL);
		if (rc < 0 || match.spec->value)
			return rc;
	}
	return 0;
}

int options_parse(struct options *options, int argc, char *const *argv, struct error *err)
{
	struct parser parser = { options, argv + (argc > 0), err };

	*options = (struct options){
		.events.clock = CLOCK_MONOTONIC,
		.recorder = { .scan_tasks = true, .scan_maps = true, .scan_cgroups = true },
	};
	while (*parser.next && (*parser.next)[0] == '-' && (*parser.next)[1] != '\0' && !options->help) {
		const char *argument = *parser.next++;

		if (strcmp(argument, "--") == 0) {
			options->flag_before_command = NULL;
			break;
		}

		const int rc =
			argument[1] == '-' ? parse_long(&parser, argument + 2) : parse_letters(&parser, argument + 1);
		if (rc < 0)
			return rc;
	}
	options->command = *parser.next ? parser.next : NULL;
	return 0;
}

void options_free(struct options *options)
{
	event_list_destroy(options->recorder.events);
	buf_free(&options->steps);
	buf_free(&options->pids);
	buf_free(&options->tids);
	buf_free(&options->windows);
	buf_free(&options->hook_texts);
	free(options->control.command_path);
	*options = (struct options){ 0 };
}
