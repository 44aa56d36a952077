/*
 * read_options.h - the command line. The parser, --help and the manual's test all read the same two tables.
 */
#ifndef FASTREAD_CLI_READ_OPTIONS_H
#define FASTREAD_CLI_READ_OPTIONS_H

#include "base/container/buf.h"
#include "base/error.h"

enum command {
	COMMAND_NONE,
	COMMAND_TRACE,
	COMMAND_REPORT,
	COMMAND_CHECK,
	COMMAND_UNPACK,
	COMMAND_PACK,
};

enum exit_status {
	EXIT_SOUND = 0,
	EXIT_FAILED = 1,
	EXIT_USAGE = 2,
	EXIT_NOT_STRICT = 3,
};

/* Strings point into argv, and are NULL when the option is absent. */
struct read_options {
	enum command command;
	const char **inputs; /* "-" is standard input */
	size_t input_count;
	const char *output, *sort, *symfs, *buildid_dir, *kallsyms;
	bool folded, inlined, json, strict, no_dwarf, help, version;
};

/* Returns 0, -EINVAL or -ENOMEM. Whichever it is, read_options_free() must follow. */
int read_options_parse(struct read_options *out, int argc, char **argv, struct error *err);
void read_options_free(struct read_options *options);

/* Appends the help for one command, or for all. */
void read_options_help(enum command command, struct buf *out);

#endif
