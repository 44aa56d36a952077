/*
 * read_options.h - the command line. The parser, --help and the manual's test all read the same two tables.
 */
#ifndef FASTREAD_CLI_READ_OPTIONS_H
#define FASTREAD_CLI_READ_OPTIONS_H

#include "base/container/buf.h"
#include "base/error.h"

enum command {
	COMMAND_NONE,
	COMMAND_REPORT,
	COMMAND_FLAME,
	COMMAND_DIFF,
	COMMAND_TRACE,
	COMMAND_LIST,
	COMMAND_CHECK,
	COMMAND_EXPORT,
	COMMAND_PUSH,
	COMMAND_UNPACK,
	COMMAND_PACK,
};

enum exit_status {
	EXIT_SOUND = 0,
	EXIT_FAILED = 1,
	EXIT_USAGE = 2,
	EXIT_NOT_STRICT = 3,
};

/* The values of an option that may be repeated, as they were typed. */
struct words {
	const char **list;
	size_t count;
};

/* Which samples to read. */
struct selection {
	struct words inputs; /* "-" is standard input */
	bool is_default;     /* none was named, and `inputs` is perf.data */
	const char *since, *until;
	struct words pids, tids, comms, cgroups, cpus, events;
	bool no_idle;
};

/* Strings point into argv, and are NULL when the option is absent. */
struct read_options {
	enum command command;
	struct selection selection;
	struct selection baseline; /* diff's A, with the same filters; it has no inputs in any other command */
	const char *output, *symfs, *buildid_dir, *kallsyms;
	const char *sort, *callers, *callees, *limit, *title, *format, *min_duration, *time_form;
	const char *url, *service, *credentials, *timeout;
	struct words labels;
	bool children, per_second, folded, inlined, reverse, summary, json, strict, no_dwarf, help, version;

	const char *since_b, *until_b; /* already copied to `selection` */
	const char **words;	       /* the memory of all lists */
};

/* Returns 0, -EINVAL or -ENOMEM. Whichever it is, read_options_free() must follow. */
int read_options_parse(struct read_options *out, int argc, char **argv, struct error *err);
void read_options_free(struct read_options *options);

/* Appends the help for one command, or for all. */
void read_options_help(enum command command, struct buf *out);

#endif
