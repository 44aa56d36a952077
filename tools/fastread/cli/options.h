/*
 * options.h - the command line. The parser, --help and the manual's test all read the same two tables.
 */
#ifndef FASTREAD_CLI_OPTIONS_H
#define FASTREAD_CLI_OPTIONS_H

#include "base/container/buf.h"
#include "base/error.h"

enum command {
	COMMAND_NONE,
	COMMAND_TRACE,
	COMMAND_REPORT,
	COMMAND_CHECK,
	COMMAND_UNPACK,
};

enum exit_status {
	EXIT_SOUND = 0,
	EXIT_FAILED = 1,
	EXIT_USAGE = 2,
	EXIT_NOT_STRICT = 3,
};

/* Strings point into argv, and are NULL when the option is absent. */
struct options {
	enum command command;
	const char **inputs; /* "-" is standard input */
	size_t input_count;
	const char *output, *sort, *symfs, *kallsyms;
	bool folded, json, strict, help, version;
};

/* Returns 0, -EINVAL or -ENOMEM. Whichever it is, options_free() must follow. */
int options_parse(struct options *out, int argc, char **argv, struct error *err);
void options_free(struct options *options);

/* Appends the help for one command, or for all. */
void options_help(enum command command, struct buf *out);

#endif
