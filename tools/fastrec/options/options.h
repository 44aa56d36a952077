/*
 * options.h - what a command line says. Reading one opens no event and changes no file.
 *
 * Use: options_parse(), options_resolve(), and options_free() whatever they returned. Strings point into argv.
 */
#ifndef FASTREC_TOOL_OPTIONS_H
#define FASTREC_TOOL_OPTIONS_H

#include "core/recorder.h"

#define DEFAULT_OUTPUT "perf.data"
#define DEFAULT_OFF_CPU_THRESHOLD_NS NS_PER_MS

enum step_kind {
	STEP_EVENTS,
	STEP_TRIGGER,
	STEP_FILTER,
	STEP_EXCLUDE_SELF,
	STEP_CGROUPS,
};

/* A flag whose meaning depends on the events before it. */
struct event_step {
	enum step_kind kind;
	const char *text;
};

/* A stretch of -D in which to record, counted from the start. */
struct window {
	uint64_t start_ns;
	uint64_t end_ns; /* TIME_NEVER for a plain delay */
};

/* --control: two paths, or two descriptors. The second of each is optional. */
struct control_address {
	bool given;
	char *command_path;	/* NULL with fd: */
	const char *ack_path;	/* lies in the allocation of command_path */
	int command_fd, ack_fd; /* or -1 */
};

struct hook_settings {
	const char *on_start, *on_file, *on_end;
	uint64_t timeout_ns; /* 0 for the defaults */
};

struct retention_settings {
	uint64_t max_files, max_bytes; /* 0 for no limit */
	bool all_runs;		       /* the limits cover the files that earlier runs left too */
};

struct store_settings {
	bool is_off;
	const char *dir; /* NULL for the default */
};

struct options {
	/* These print something in place of a recording. */
	bool help, version, list_options, list_events, dry_run;

	bool quiet, no_status;
	uint32_t verbosity;
	const char *stats_path;

	struct buf steps; /* of struct event_step, in the order given */
	struct event_options events;
	bool inherit_given, per_thread, latency, has_off_cpu_threshold;

	bool all_cpus, has_cpus;
	struct cpu_set cpus;
	struct buf pids, tids;		 /* of uint32_t, each once */
	char *const *command;		 /* ends with NULL; NULL if there is none */
	const char *flag_before_command; /* the long name of a flag that might have been meant to take command[0] */

	struct buf windows;   /* of struct window, rising */
	bool wait_for_enable; /* -D -1 */
	struct control_address control;

	bool switch_output;
	struct retention_settings retention;
	struct hook_settings hooks;
	struct buf hook_texts; /* of const char *, in the order given: also those that a later flag replaced or undid */
	struct store_settings store;

	/* options_resolve() completes this, but for the events, the command's pid and the command line. */
	struct recorder_config recorder;
	bool streaming; /* the output is a pipe or the like, and has no name to rotate */
	bool uses_stdout;
	bool rotates_on_signal;
};

/* argv[0] is the program's name, and argv[argc] is NULL. */
int options_parse(struct options *options, int argc, char *const *argv, struct error *err);

/* These need only options_parse(). The second leaves out --control and --overwrite, which rotate on request. */
bool options_have_step(const struct options *options, enum step_kind kind);
bool options_ask_for_rotation(const struct options *options);

/* Applies the rules that involve several flags, or the kind of file that the output is. */
int options_resolve(struct options *options, const struct notifier *notifier, struct error *err);

/* Builds and configures the events of resolved options, and makes them options->recorder.events. */
int options_build_events(struct options *options, struct error *err);

void options_free(struct options *options);

#endif
