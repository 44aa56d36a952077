#include "fastrec/options/help.h"

#include "fastrec/options/table.h"

#define HELP_COLUMN 32

static const char *const headings[] = {
	[GROUP_TARGETS] = "Whom to record",
	[GROUP_EVENTS] = "Events",
	[GROUP_SAMPLES] = "What each sample holds",
	[GROUP_TIMING] = "When to record",
	[GROUP_OUTPUT] = "Output",
	[GROUP_ROTATION] = "Rotation and flight recorder",
	[GROUP_HOOKS] = "Hooks",
	[GROUP_TUNING] = "Tuning",
	[GROUP_MESSAGES] = "Messages and information",
	[GROUP_NEEDLESS] = "Flags of perf record that are accepted, and why they have nothing to do",
	[GROUP_REFUSED] = "Flags of perf record that are refused, and why",
};

static void append_row(struct buf *out, const struct option_spec *spec)
{
	const size_t start = out->size;

	if (spec->letter)
		buf_printf(out, "  -%c%s", spec->letter, spec->name ? ", " : "");
	else
		buf_printf(out, "      ");
	if (spec->name)
		buf_printf(out, "--%s", spec->name);
	if (spec->value && spec->optional)
		buf_printf(out, "[=%s]", spec->value);
	else if (spec->value)
		buf_printf(out, " %s", spec->value);

	const size_t width = out->size - start;
	if (width + 2 > HELP_COLUMN)
		buf_printf(out, "\n%*s%s\n", HELP_COLUMN, "", spec->help);
	else
		buf_printf(out, "%*s%s\n", (int)(HELP_COLUMN - width), "", spec->help);
}

void help_append_usage(struct buf *out)
{
	buf_printf(out,
		   "Usage: fastrec [OPTION]... [[--] COMMAND [ARGUMENT]...]\n"
		   "Records performance events into a perf.data file, in time order. It takes perf record's flags.\n"
		   "\n"
		   "  fastrec -g -- make             profile a command, with call graphs\n"
		   "  fastrec -p 1234 -- sleep 10    profile a running process for ten seconds\n"
		   "  fastrec -a --switch-output     record everything; kill -USR2 starts a new file\n");
	for (size_t i = 0; i < option_count; i++) {
		if (i == 0 || option_table[i].group != option_table[i - 1].group)
			buf_printf(out, "\n%s:\n", headings[option_table[i].group]);
		append_row(out, &option_table[i]);
	}
	buf_printf(out, "\nThe manual, man fastrec, has the details.\n");
}

static const char *standing(const struct option_spec *spec)
{
	if (spec->group == GROUP_REFUSED)
		return "refused";
	return spec->group == GROUP_NEEDLESS ? "needless" : "works";
}

void help_append_table(struct buf *out)
{
	for (size_t i = 0; i < option_count; i++) {
		const struct option_spec *spec = &option_table[i];
		const char letter[] = { '-', spec->letter, '\0' };

		buf_printf(out, "%s\t%s%s\t", letter, spec->name ? "--" : "-", spec->name ? spec->name : "");
		if (spec->optional)
			buf_printf(out, "[%s]", spec->value);
		else
			buf_printf(out, "%s", spec->value ? spec->value : "-");
		buf_printf(out, "\t%s\t%s\n", standing(spec), spec->help);
	}
}
