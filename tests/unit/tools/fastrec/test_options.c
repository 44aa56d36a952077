#include "base/time/clock.h"
#include "fastrec/options/hook_text.h"
#include "fastrec/options/table.h"

#include <criterion/criterion.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static struct options options;
static struct error err;
static struct buf warnings;
static char line[512];
static char *words[64];

static void clear(void)
{
	options_free(&options);
	buf_free(&warnings);
}

TestSuite(options, .fini = clear);

static void note(void *context, enum note_level level, const char *text)
{
	(void)level;
	buf_printf(context, "%s\n", text);
}

/* Arguments are separated by spaces; a '~' stands for a space within one. The output is a file unless they say not. */
static int read_line(const char *text)
{
	int count = 0;

	clear();
	err = (struct error){ 0 };
	snprintf(line, sizeof(line), "fastrec -o/nonexistent/out%s%s", *text ? " " : "", text);
	for (char *rest = line; rest; count++) {
		words[count] = strsep(&rest, " ");
		for (char *tilde; (tilde = strchr(words[count], '~'));)
			*tilde = ' ';
	}
	words[count] = NULL;

	const int rc = options_parse(&options, count, words, &err);
	return rc < 0 ? rc : options_resolve(&options, &(struct notifier){ note, &warnings }, &err);
}

static void expect_accepted(const char *text)
{
	cr_assert_eq(read_line(text), 0, "%s: %s", text, err.text);
}

Test(options, the_threshold_of_waits_is_in_milliseconds_unless_it_has_a_unit)
{
	const struct {
		const char *line;
		uint64_t ns;
	} cases[] = {
		{ "--off-cpu", NS_PER_MS },
		{ "--off-cpu --off-cpu-thresh 500", 500 * NS_PER_MS },
		{ "--off-cpu --off-cpu-thresh 0.25", 250 * NS_PER_US },
		{ "--off-cpu --off-cpu-thresh=50us", 50 * NS_PER_US },
		{ "--off-cpu --off-cpu-thresh=0", 0 },
		{ "--off-cpu --off-cpu-thresh=9 --no-off-cpu-thresh", NS_PER_MS },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		expect_accepted(cases[i].line);
		cr_expect(options.recorder.off_cpu_threshold_ns == cases[i].ns && !warnings.size, "%s", cases[i].line);
	}
}

static void expect_refusal(const char *text, enum error_kind kind, const char *message)
{
	cr_expect_lt(read_line(text), 0, "%s", text);
	cr_expect_eq(err.kind, kind, "%s: %s", text, err.text);
	cr_expect_not_null(strstr(err.text, message), "%s: %s", text, err.text);
}

Test(options, every_spelling_of_a_value)
{
	static const char *const lines[] = {
		"-F 99",     "-F99",	  "-F~99",    "-agF99",	   "-agF 99",
		"--freq 99", "--freq=99", "--fre=99", "--freq~99", "-F 5 -F 99Hz",
	};

	for (size_t i = 0; i < ARRAY_SIZE(lines); i++) {
		expect_accepted(lines[i]);
		cr_expect_eq(options.events.frequency, 99, "%s", lines[i]);
	}
}

Test(options, flags_end_at_the_command)
{
	expect_accepted("-g ls -a");
	cr_expect(!options.all_cpus && options.events.launched);
	cr_expect_str_eq(options.command[1], "-a");
	expect_accepted("-- -a");
	cr_expect_str_eq(options.command[0], "-a");
	expect_accepted("-g --");
	cr_expect(!options.command && options.recorder.target.per_cpu);
}

Test(options, an_optional_value_must_be_attached)
{
	expect_accepted("-z 3");
	cr_expect_eq(options.recorder.output.level, 1);
	cr_expect_str_eq(options.command[0], "3");
	expect_accepted("-az3");
	cr_expect(options.recorder.output.level == 3 && options.recorder.output.compress == COMPRESS_ALWAYS);
	expect_accepted("--compression-level=0");
	cr_expect_eq(options.recorder.output.compress, COMPRESS_NEVER);
	expect_accepted("-z --no-compress");
	cr_expect_eq(options.recorder.output.compress, COMPRESS_NEVER);
}

Test(options, negation_works_both_ways)
{
	expect_accepted("--sample-cpu --no-sample-cpu -B --buildid -g --no-call-graph -vv --no-verb --no-period");
	cr_expect(!options.events.sample_cpu && !options.recorder.output.no_build_ids && options.verbosity == 0);
	cr_expect(options.events.call_graph == CALL_GRAPH_NONE && options.events.without_period);
	expect_accepted("-i --no-no-inherit --no-compress --compress --data-mmap --no-data-mmap");
	cr_expect(!options.events.no_inherit && options.recorder.output.compress == COMPRESS_ALWAYS);
	cr_expect(!options.events.with_data_maps && options.events.without_data_maps);
	expect_refusal("--no-call-graph=fp", ERROR_USAGE, "takes no value");
}

static const char *example_value(const struct option_spec *spec)
{
	static const char *const examples[][2] = {
		{ "call-graph", "fp,8,defer" },
		{ "branch-filter", "any" },
		{ "intr-regs", "sp" },
		{ "user-regs", "sp" },
		{ "clockid", "raw" },
		{ "control", "fifo:a,b" },
		{ "synth", "no" },
		{ "switch-output", "1M,1s" },
		{ "affinity", "sys" },
		{ "hook-timeout", "1s" },
		{ "uid", "0" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(examples); i++)
		if (strcmp(spec->name, examples[i][0]) == 0)
			return examples[i][1];
	return strcmp(spec->value, "SIZE") == 0 ? "1M" : "1";
}

Test(options, every_opposite_restores_the_default)
{
	char *argv[] = { "fastrec", line, line + sizeof(line) / 2, NULL };
	struct options defaults;

	cr_assert_eq(options_parse(&defaults, 0, &argv[3], &err), 0);
	for (const struct option_spec *spec = option_table; spec < option_table + option_count; spec++) {
		if (!spec->name || spec->two_way || spec->letter == 'h')
			continue;

		const bool is_negative = strncmp(spec->name, "no-", 3) == 0;
		const int skipped = spec->group == GROUP_REFUSED;

		snprintf(argv[1], sizeof(line) / 2, "--%s%s%s", spec->name, spec->value ? "=" : "",
			 spec->value ? example_value(spec) : "");
		snprintf(argv[2], sizeof(line) / 2, "--%s%s", is_negative ? "" : "no-",
			 spec->name + (is_negative ? 3 : 0));
		cr_assert_eq(options_parse(&options, 3 - skipped, argv + skipped, &err), 0, "%s: %s", argv[1],
			     err.text);

		/* An empty list keeps its memory, hook_texts all that it was given, and `cpus` is idle without
		 * has_cpus. */
		cr_expect_eq(options.steps.size, 0, "%s", argv[2]);
		buf_free(&options.steps);
		buf_free(&options.hook_texts);
		options.cpus = defaults.cpus;
		cr_expect_arr_eq(&options, &defaults, sizeof(options), "%s", argv[2]);
		clear();
	}
}

Test(options, an_opposite_undoes_only_its_own_flag)
{
	expect_accepted("-e a --filter b --exclude-perf --switch-output-event c --no-filter --no-switch-output");
	cr_expect(options.steps.size == 3 * sizeof(struct event_step) && options.rotates_on_signal);
	expect_accepted("-e a --filter b -G c --no-event -e d -p 1 --no-pid -p 2");
	cr_expect(options.steps.size == sizeof(struct event_step) && options.recorder.target.pid_count == 1);
}

Test(options, the_text_of_a_hook_that_was_replaced_or_undone_is_left_out_too)
{
	struct buf shown = { 0 };
	int count = 0;

	expect_accepted("--on-end a --on-end=b --on-file~c --no-on-file --no-on-end true --on-file d");
	while (words[count])
		count++;

	char **stripped = hook_text_strip(&options, count, words);
	for (char **word = stripped + 2; *word; word++)
		buf_printf(&shown, "%s|", *word);
	cr_expect_str_eq(buf_text(&shown), "--on-end|(left out)|--on-end=(left out)|--on-file (left out)|"
					   "--no-on-file|--no-on-end|true|--on-file|d|");
	buf_free(&shown);
	free(stripped);
}

Test(options, per_thread_yields_to_whole_cpus)
{
	expect_accepted("--per-thread --inherit true");
	cr_expect(options.events.no_inherit && options.events.launched && warnings.size == 0);
	expect_accepted("--per-thread -p 1 true");
	cr_expect(options.events.no_inherit && !options.events.launched && warnings.size == 0);
	expect_accepted("--per-thread -a true");
	cr_expect(!options.events.no_inherit && options.events.per_cpu);
	cr_expect_not_null(strstr(buf_text(&warnings), "--per-thread has no effect"));
}

Test(options, latency_needs_a_workload)
{
	expect_accepted("--latency --no-switch-events true");
	cr_expect(options.events.switch_events);
	expect_refusal("--latency -a true", ERROR_BAD_VALUE, "whole system");
	expect_refusal("--latency", ERROR_BAD_VALUE, "whole system");
}

Test(options, what_abbreviates_a_flag_in_perf_still_does)
{
	expect_accepted("--switch-output --switch-max=3 --ver");
	cr_expect(options.retention.max_files == 3 && options.verbosity == 1 && !options.version);
	expect_accepted("--switch-max-b=1G");
	cr_expect_eq(options.retention.max_bytes, GIB);
	expect_refusal("--all", ERROR_USAGE, "could mean --all-cpus or --all-user");
}

Test(options, every_name_and_letter_is_its_own_row)
{
	for (size_t i = 0; i < option_count; i++) {
		const struct option_spec *spec = &option_table[i];

		cr_expect_eq(spec->set != NULL, spec->group < GROUP_NEEDLESS, "%s", spec->help);
		cr_expect(i == 0 || spec->group >= option_table[i - 1].group, "%s", spec->help);
		for (size_t j = 0; j < i; j++) {
			cr_expect(!spec->letter || spec->letter != option_table[j].letter, "-%c", spec->letter);
			cr_expect(!spec->name || !option_table[j].name ||
				  strcmp(spec->name, option_table[j].name) != 0);
		}
	}
}

Test(options, g_keeps_a_chosen_method)
{
	expect_accepted("--call-graph dwarf,16384 -g");
	cr_expect(options.events.call_graph == CALL_GRAPH_DWARF && options.events.stack_bytes == 16384);
	expect_accepted("-g");
	cr_expect_eq(options.events.call_graph, CALL_GRAPH_FP);
}

Test(options, targets)
{
	const struct target_settings *target = &options.recorder.target;

	expect_accepted("-p 5,~6~7 --pid=6\n8 -C 0,~2-3 sleep 1");
	cr_expect(target->pid_count == 4 && target->pids[3] == 8 && cpu_set_count(target->cpus) == 3);
	cr_expect(!target->per_cpu && !options.events.launched && !options.events.no_inherit);
	expect_accepted("-C 0 true");
	cr_expect(target->per_cpu && !options.events.launched);
	expect_accepted("-t 5");
	cr_expect(options.events.no_inherit);
	expect_accepted("-t 5 --inherit");
	cr_expect(!options.events.no_inherit);
	expect_accepted("-a -u 54321");
	cr_expect(target->has_uid && target->uid == 54321 && !target->per_cpu);
	cr_expect_not_null(strstr(buf_text(&warnings), "override -a"));
	expect_accepted("-u root");
	cr_expect(target->has_uid && target->uid == 0);
}

Test(options, an_empty_target_never_means_everything)
{
	expect_refusal("--pid=", ERROR_USAGE, "empty");
	expect_refusal("--tid=,", ERROR_USAGE, "empty");
	expect_refusal("--cpu=", ERROR_NO_CPU, "empty");
	expect_refusal("--uid=", ERROR_BAD_VALUE, "no user");
	expect_refusal("-p 0", ERROR_NO_TASK, "'0'");
	expect_refusal("-p 4294967297", ERROR_NO_TASK, "4294967297");
}

Test(options, ring_sizes_round_up)
{
	const uint64_t page_bytes = (uint64_t)sysconf(_SC_PAGESIZE);

	expect_accepted("-m 129");
	cr_expect_eq(options.recorder.buffers.ring_bytes, 256 * page_bytes);
	cr_expect_not_null(strstr(buf_text(&warnings), "256 pages"));
	expect_accepted("-m 16M");
	cr_expect(options.recorder.buffers.ring_bytes == 16 * MIB && warnings.size == 0);
	expect_refusal("-m 8,8", ERROR_USAGE, "AUX");
}

Test(options, clocks)
{
	expect_accepted("");
	cr_expect(options.events.clock == CLOCK_MONOTONIC && !options.events.kernel_clock);
	expect_accepted("-k perf -k CLOCK_MONOTONIC_RAW");
	cr_expect(options.events.clock == CLOCK_MONOTONIC_RAW && !options.events.kernel_clock);
	expect_accepted("-k 7");
	cr_expect_eq(options.events.clock, CLOCK_BOOTTIME);
	expect_accepted("-k perf");
	cr_expect(options.events.kernel_clock);
	expect_refusal("-k 0", ERROR_BAD_VALUE, "steps");
	expect_refusal("-k tai", ERROR_BAD_VALUE, "steps");
	expect_refusal("-k 2", ERROR_USAGE, "not a clock");
}

Test(options, delays)
{
	expect_accepted("-D 200-400,~1s-1.5s");

	const struct window *windows = (const struct window *)options.windows.data;
	cr_assert_eq(options.windows.size, 2 * sizeof(*windows));
	cr_expect(windows[0].start_ns == 200 * NS_PER_MS && windows[1].end_ns == 1500 * NS_PER_MS);
	cr_expect(options.recorder.delayed && options.events.delayed);
	expect_accepted("-D 0-100");
	cr_expect(!options.recorder.delayed);
	expect_accepted("-D -1 --control fd:3,4");
	cr_expect(options.recorder.delayed && options.control.command_fd == 3 && options.control.ack_fd == 4);
	expect_refusal("-D 1-2s", ERROR_USAGE, "could start at 1ms");
	expect_refusal("-D 400-200", ERROR_USAGE, "do not rise");
	expect_refusal("-D 1-5,4-9", ERROR_USAGE, "do not rise");
	expect_refusal("-D -2", ERROR_USAGE, "not a delay");
}

Test(options, rotation_triggers_combine)
{
	const struct rotation_settings *rotation = &options.recorder.rotation;

	expect_accepted("--switch-output=signal,~100M,1m");
	cr_expect(rotation->enabled && rotation->file_bytes == 100 * MIB && rotation->period_ns == 60 * NS_PER_S);
	cr_expect(options.rotates_on_signal && options.recorder.output.timestamp_name);
	expect_accepted("--switch-max-bytes 800M");
	cr_expect(rotation->enabled && rotation->file_bytes == 100 * MIB);
	expect_accepted("--switch-max-bytes 3M --switch-output=2M");
	cr_expect(rotation->file_bytes == MIB && warnings.size > 0);
	expect_accepted("--control fifo:a,b");
	cr_expect(rotation->enabled && !options.rotates_on_signal && !options.recorder.output.timestamp_name);
	cr_expect_str_eq(options.control.ack_path, "b");
}

Test(options, synth)
{
	expect_accepted("--synth task");
	cr_expect(options.recorder.scan_tasks && !options.recorder.scan_maps);
	expect_accepted("--synth mmap,cgroup --all-cgroups");
	cr_expect(options.recorder.scan_tasks && options.recorder.scan_maps && options.recorder.scan_cgroups);
	expect_accepted("--synth no");
	cr_expect(!options.recorder.scan_tasks);
}

Test(options, refusals)
{
	static const struct {
		const char *line;
		enum error_kind kind;
		const char *message;
	} cases[] = {
		{ "--bogus=1", ERROR_USAGE, "'--bogus'" },
		{ "-aZ", ERROR_USAGE, "'-Z'" },
		{ "-all-cpus", ERROR_USAGE, "write --all-cpus" },
		{ "-e", ERROR_USAGE, "needs a value" },
		{ "--quiet=1", ERROR_USAGE, "takes no value" },
		{ "--output=", ERROR_USAGE, "empty" },
		{ "-b -j any", ERROR_USAGE, "already" },
		{ "--all-user --all-kernel", ERROR_USAGE, "cannot be combined" },
		{ "--call-graph dwarf,defer", ERROR_USAGE, "not a size" },
		{ "--call-graph fp,defer,", ERROR_USAGE, "not a depth" },
		{ "-I?", ERROR_USAGE, "available registers: " },
		{ "--control ctl", ERROR_USAGE, "not a channel" },
		{ "--control fd:x", ERROR_USAGE, "not a channel" },
		{ "--affinity core", ERROR_USAGE, "cpu, node or sys" },
		{ "--max-size 100", ERROR_USAGE, "--max-size: '100' could mean" },
		{ "-F 9 -c 9", ERROR_BAD_VALUE, "cannot be combined" },
		{ "--user-callchains --kernel-callchains", ERROR_BAD_VALUE, "nothing of a call graph" },
		{ "-c 0", ERROR_BAD_VALUE, "zero" },
		{ "-z23", ERROR_BAD_VALUE, "0 to 22" },
		{ "-r 100", ERROR_BAD_VALUE, "0 to 99" },
		{ "-e cs -G a -p 1", ERROR_BAD_VALUE, "-G cannot" },
		{ "--hook-timeout 1s", ERROR_BAD_VALUE, "no hook" },
		{ "--switch-output=0s", ERROR_BAD_VALUE, "without pause" },
		{ "--switch-output=1s,2s", ERROR_BAD_VALUE, "second time" },
		{ "--switch-output=1,5G", ERROR_BAD_VALUE, "add the unit" },
		{ "--switch-output=2M --switch-max-bytes=1M", ERROR_BAD_VALUE, "above" },
		{ "--switch-max-bytes=1K", ERROR_BAD_VALUE, "64K" },
		{ "-o - --switch-output", ERROR_BAD_VALUE, "needs files" },
		{ "-o /dev/null --on-file true", ERROR_BAD_VALUE, "needs files" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		expect_refusal(cases[i].line, cases[i].kind, cases[i].message);
}
