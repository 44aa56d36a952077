/*
 * table.h - every flag, one row each. The parser, --help, completion and the test of the manual all read it.
 */
#ifndef FASTREC_TOOL_TABLE_H
#define FASTREC_TOOL_TABLE_H

#include "fastrec/options/setters.h"

enum option_group {
	GROUP_TARGETS,
	GROUP_EVENTS,
	GROUP_SAMPLES,
	GROUP_TIMING,
	GROUP_OUTPUT,
	GROUP_ROTATION,
	GROUP_HOOKS,
	GROUP_TUNING,
	GROUP_MESSAGES,
	GROUP_NEEDLESS, /* accepted, with nothing to do; the help says why */
	GROUP_REFUSED,	/* the help is the reason */
};

/*
 * Every long flag has an opposite: --no-NAME for --NAME, and --NAME for --no-NAME. Unless the flag is two_way, that
 * restores the default, by calling `unset` or, without one, by clearing the field.
 */
struct option_spec {
	char letter;	   /* or 0 */
	const char *name;  /* or NULL */
	const char *value; /* what the help calls its value; NULL if it takes none */
	option_setter *set;
	size_t field, field_size; /* a member of struct options, or 0 bytes */
	option_unsetter *unset;
	enum option_group group;
	bool optional; /* its value may be left out, and so must be attached */
	bool two_way;  /* its opposite is a choice too, which `set` makes */
	bool ours;     /* not in perf 6.1, so it leaves an abbreviation to a flag that is */
	const char *help;
};

/* In the order of the help. */
extern const struct option_spec option_table[];
extern const size_t option_count;

#endif
