/* The rules that involve more than one flag. */
#include "fastrec/options/options.h"

#include "base/system/file.h"
#include "base/time/clock.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#define MIN_DISK_CAP_BYTES (64 * KIB)
#define FILES_PER_DISK_CAP 8	 /* sets the size of files where the user gives none */
#define MIN_FILES_PER_DISK_CAP 3 /* the live file, the room kept for it, and one finished */

static int refuse(struct error *err, const char *text)
{
	return error_set_kind(err, ERROR_BAD_VALUE, -EINVAL, "%s", text);
}

bool options_have_step(const struct options *options, enum step_kind kind)
{
	const struct event_step *steps = (const struct event_step *)options->steps.data;

	for (size_t i = 0; i < options->steps.size / sizeof(*steps); i++)
		if (steps[i].kind == kind)
			return true;
	return false;
}

bool options_ask_for_rotation(const struct options *options)
{
	return options->switch_output || options_have_step(options, STEP_TRIGGER) ||
	       options->recorder.rotation.raw_bytes || options->retention.max_bytes;
}

static int resolve_target(struct options *options, struct error *err)
{
	struct target_settings *target = &options->recorder.target;

	target->cpus = options->has_cpus ? &options->cpus : NULL;
	target->pids = (const uint32_t *)options->pids.data;
	target->pid_count = options->pids.size / sizeof(uint32_t);
	target->tids = (const uint32_t *)options->tids.data;
	target->tid_count = options->tids.size / sizeof(uint32_t);

	const bool processes = target->pid_count || target->has_uid;
	const bool tasks = processes || target->tid_count;
	if (tasks && options_have_step(options, STEP_CGROUPS))
		return refuse(err,
			      "-G cannot be combined with -p, -t or -u, as the kernel confines an event to a cgroup "
			      "or to a task; leave one out");
	if (tasks && options->all_cpus)
		notify(&options->recorder.notifier, NOTE_WARNING,
		       "-p, -t and -u override -a, so only their tasks are recorded");
	target->per_cpu = !tasks && (options->all_cpus || options->has_cpus ||
				     options_have_step(options, STEP_CGROUPS) || !options->command);
	options->events.per_cpu = target->per_cpu;
	options->events.launched = !tasks && !target->per_cpu;
	if (target->tid_count && !processes && !options->inherit_given)
		options->events.no_inherit = true;
	if (options->per_thread && target->per_cpu)
		notify(&options->recorder.notifier, NOTE_WARNING,
		       "--per-thread has no effect, as whole CPUs are recorded; give a command, -p or -t in place of "
		       "-a or -C");
	else if (options->per_thread)
		options->events.no_inherit = true;
	if (options->latency && target->per_cpu && (options->all_cpus || !options->has_cpus))
		return refuse(err,
			      "--latency measures how parallel one workload is, so it cannot cover the whole system; "
			      "give a command or -p in place of -a");
	return 0;
}

static int resolve_events(struct options *options, struct error *err)
{
	struct event_options *events = &options->events;
	const struct window *first = options->windows.size ? (const struct window *)options->windows.data : NULL;

	if (events->all_user && events->all_kernel)
		return error_set_kind(err, ERROR_USAGE, -EINVAL,
				      "--all-user cannot be combined with --all-kernel; leave both out to sample both");
	if (events->user_callchains && events->kernel_callchains)
		return refuse(err, "--user-callchains with --kernel-callchains would leave nothing of a call graph; "
				   "leave both out to get both parts");
	if (events->frequency && events->period)
		return refuse(err, "-F cannot be combined with -c, as both set how often to sample; leave one out");
	if (options->wait_for_enable && !options->control.given)
		notify(&options->recorder.notifier, NOTE_WARNING,
		       "-D -1 waits for an enable command that nothing can send, so nothing is sampled; add --control");
	if (options->has_off_cpu_threshold && !events->off_cpu)
		notify(&options->recorder.notifier, NOTE_WARNING, "--off-cpu-thresh has no effect; add --off-cpu");
	if (!options->has_off_cpu_threshold)
		options->recorder.off_cpu_threshold_ns = DEFAULT_OFF_CPU_THRESHOLD_NS;
	events->switch_events |= options->latency;
	events->delayed = options->wait_for_enable || (first && first->start_ns > 0);
	options->recorder.delayed = events->delayed;
	options->recorder.unbuffered = events->no_buffering;
	options->recorder.thread_counts = events->thread_counts;
	options->recorder.scan_cgroups &= events->all_cgroups;
	return 0;
}

/* The first flag in use that needs the output to be a named file, or NULL. */
static const char *flag_needing_files(const struct options *options)
{
	if (options->switch_output)
		return "--switch-output";
	if (options->recorder.rotation.raw_bytes)
		return "--switch-raw-size";
	if (options->retention.max_bytes)
		return "--switch-max-bytes";
	if (options->retention.max_files)
		return "--switch-max-files";
	if (options->recorder.output.timestamp_name)
		return "--timestamp-filename";
	return options->hooks.on_file ? "--on-file" : NULL;
}

/* Decides whether the output is a file or a stream. The recorder checks that it can be written. */
static void resolve_output(struct options *options)
{
	struct output_settings *output = &options->recorder.output;
	struct stat standard = { 0 }, entry, target;

	if (fstat(STDOUT_FILENO, &standard) == 0 && S_ISFIFO(standard.st_mode) && !output->path &&
	    !flag_needing_files(options))
		output->path = "-";
	if (!output->path)
		output->path = DEFAULT_OUTPUT;
	if (strcmp(output->path, "-") == 0) {
		options->streaming = options->uses_stdout = true;
	} else if (lstat(output->path, &entry) == 0 && !S_ISREG(entry.st_mode) && stat(output->path, &target) == 0) {
		/* As with /dev/stdout. Sharing /dev/null with the command does no harm. */
		options->uses_stdout = !S_ISCHR(target.st_mode) && target.st_dev == standard.st_dev &&
				       target.st_ino == standard.st_ino;
		options->streaming = options->uses_stdout || S_ISFIFO(target.st_mode) || S_ISCHR(target.st_mode);
	}
}

static int fit_files_to_disk_cap(struct options *options, struct error *err)
{
	const uint64_t cap = options->retention.max_bytes;
	uint64_t *file_bytes = &options->recorder.rotation.file_bytes;

	if (cap < MIN_DISK_CAP_BYTES)
		return refuse(err, "--switch-max-bytes leaves no room for a file's own description; give 64K or more");
	if (*file_bytes > cap)
		return refuse(err,
			      "the size in --switch-output is above --switch-max-bytes; lower it, or raise the cap");
	options->recorder.rotation.awaits_caller = true;
	if (*file_bytes == 0) {
		*file_bytes = cap / FILES_PER_DISK_CAP;
	} else if (*file_bytes > cap / MIN_FILES_PER_DISK_CAP) {
		*file_bytes = cap / MIN_FILES_PER_DISK_CAP;
		notify(&options->recorder.notifier, NOTE_WARNING,
		       "files rotate at %" PRIu64 " bytes, a third of --switch-max-bytes, so that a finished one fits "
		       "beside the live one",
		       *file_bytes);
	}
	return 0;
}

static int resolve_rotation(struct options *options, struct error *err)
{
	struct recorder_config *recorder = &options->recorder;
	const struct hook_settings *hooks = &options->hooks;
	const char *flag = flag_needing_files(options);

	if (flag && options->streaming)
		return error_set_kind(err, ERROR_BAD_VALUE, -EINVAL,
				      "%s needs files, but the output is %s; give -o a file", flag,
				      options->uses_stdout ? "a stream to standard output" : "not a regular file");
	if (options->retention.all_runs && !options->retention.max_files && !options->retention.max_bytes)
		return refuse(err, "--switch-max-all-runs has no limit to apply; add --switch-max-bytes or "
				   "--switch-max-files");
	if (hooks->timeout_ns && !hooks->on_start && !hooks->on_file && !hooks->on_end)
		return refuse(err, "--hook-timeout has no hook to limit; add --on-start, --on-file or --on-end");

	options->rotates_on_signal = options_ask_for_rotation(options);
	recorder->output.timestamp_name |= options->rotates_on_signal;
	recorder->rotation.enabled = options->rotates_on_signal || (options->control.given && !options->streaming);
	return options->retention.max_bytes ? fit_files_to_disk_cap(options, err) : 0;
}

/* Returns 0 if the folder exists or could be created, as far as names go. */
static int look_up_folder(const char *path)
{
	char trimmed[PATH_MAX], parent[PATH_MAX];
	struct stat entry;
	size_t length = strlen(path);

	if (stat(path, &entry) == 0)
		return S_ISDIR(entry.st_mode) ? 0 : -ENOTDIR;
	if (errno != ENOENT)
		return errno == EACCES ? 0 : -errno;
	while (length > 1 && path[length - 1] == '/')
		length--;
	snprintf(trimmed, sizeof(trimmed), "%.*s", (int)length, path);
	file_folder_of(trimmed, parent);
	return stat(parent, &entry) < 0 ? -errno : 0;
}

/* A folder that cannot be written to is only a warning, later on. */
static int resolve_store(struct options *options, struct error *err)
{
	struct store_settings *store = &options->store;

	store->is_off |= options->recorder.output.no_build_ids;

	const int rc = store->dir && !store->is_off ? look_up_folder(store->dir) : 0;
	if (rc < 0)
		return error_set_kind(
			err, ERROR_BAD_VALUE, rc,
			"--buildid-dir: cannot use %s: %s; name a folder, or a new one in a folder that exists",
			store->dir, strerror(-rc));
	return 0;
}

static void round_ring_size(struct options *options)
{
	const uint64_t page_bytes = (uint64_t)sysconf(_SC_PAGESIZE);
	uint64_t *bytes = &options->recorder.buffers.ring_bytes;
	const uint64_t rounded = ceil_pow2(max_u64(*bytes, page_bytes));

	if (*bytes == 0 || *bytes == rounded)
		return;
	*bytes = rounded;
	notify(&options->recorder.notifier, NOTE_WARNING,
	       "rounding -m up to %" PRIu64 "K (%" PRIu64 " pages), as a ring is a power of two", rounded / KIB,
	       rounded >> __builtin_ctzll(page_bytes));
}

int options_resolve(struct options *options, const struct notifier *notifier, struct error *err)
{
	options->recorder.notifier = *notifier;
	options->switch_output |= options_have_step(options, STEP_TRIGGER);
	resolve_output(options);
	if (resolve_events(options, err) < 0 || resolve_target(options, err) < 0 ||
	    resolve_rotation(options, err) < 0 || resolve_store(options, err) < 0)
		return err->code;
	round_ring_size(options);
	return 0;
}

static int take_step(struct event_list *list, const struct event_step *step, struct error *err)
{
	switch (step->kind) {
	case STEP_EVENTS:
		return event_list_parse(list, step->text, EVENT_SAMPLING, err);
	case STEP_TRIGGER:
		return event_list_parse(list, step->text, EVENT_TRIGGER, err);
	case STEP_FILTER:
		return event_list_add_filter(list, step->text, err);
	case STEP_EXCLUDE_SELF:
		return event_list_exclude_process(list, getpid(), err);
	case STEP_CGROUPS:
		break;
	}
	return event_list_set_cgroups(list, step->text, err);
}

/* An event's own terms can ask for call graphs or for a flight recorder, so these rules wait for the events. */
static void resolve_terms(struct options *options)
{
	const struct event_list *list = options->recorder.events;
	bool overwrites = false, has_call_graph = false;

	for (size_t i = 0; i < list->count; i++) {
		overwrites |= list->events[i].attr.write_backward;
		has_call_graph |= (list->events[i].attr.sample_type & PERF_SAMPLE_CALLCHAIN) != 0;
	}
	if (overwrites)
		options->recorder.rotation.enabled = options->rotates_on_signal = true;
	/* Deferred frames come when their task leaves the kernel, which may be hours after any cut. */
	if (options->events.defer_user_frames &&
	    (options->recorder.rotation.enabled || options->recorder.output.max_bytes)) {
		event_list_undefer(options->recorder.events);
		notify(&options->recorder.notifier, NOTE_DETAIL,
		       "call chains are not deferred, so that no cut can part a sample from its frames");
	}
	if (options->retention.max_files && !options->recorder.rotation.enabled)
		notify(&options->recorder.notifier, NOTE_WARNING,
		       "--switch-max-files has nothing to limit without rotation; add --switch-output");
	if ((options->events.user_callchains || options->events.kernel_callchains) && !has_call_graph)
		notify(&options->recorder.notifier, NOTE_WARNING,
		       "--%s-callchains has no effect, as no event has call graphs; add -g",
		       options->events.user_callchains ? "user" : "kernel");
}

static bool is_voluminous(const struct perf_event_attr *attr)
{
	return attr->type == PERF_TYPE_TRACEPOINT ||
	       (attr->type == PERF_TYPE_SOFTWARE && attr->config == PERF_COUNT_SW_BPF_OUTPUT);
}

/* Every viewer reads a plain file, so only a recording that is likely to be long or large is compressed unasked. */
static void resolve_compression(struct options *options)
{
	const struct event_list *list = options->recorder.events;
	struct output_settings *output = &options->recorder.output;
	bool large = options->rotates_on_signal;

	if (output->compress != COMPRESS_AUTO)
		return;
	for (size_t i = 0; i < list->count; i++) {
		const struct perf_event_attr *attr = &list->events[i].attr;

		large |= (!list->events[i].is_off_cpu && is_voluminous(attr)) ||
			 ((attr->sample_type & PERF_SAMPLE_STACK_USER) && !event_list_unwinds(list));
	}
	output->compress = large && !options->streaming ? COMPRESS_ALWAYS : COMPRESS_NEVER;
}

static bool share_a_cpu(const struct cpu_set *a, const struct cpu_set *b)
{
	for (uint32_t cpu = cpu_set_next(a, 0); cpu < CPU_LIMIT; cpu = cpu_set_next(a, cpu + 1))
		if (cpu_set_has(b, cpu))
			return true;
	return false;
}

/* One kind of core, or a PMU that a whole socket shares, counts on some CPUs only. */
static void warn_of_events_without_cpus(const struct options *options)
{
	const struct event_list *list = options->recorder.events;

	for (const struct event *event = list->events; event < list->events + list->count; event++) {
		struct buf cpus = { 0 };

		if (!options->has_cpus || !event->cpus || cpu_set_count(event->cpus) == 0 ||
		    share_a_cpu(event->cpus, &options->cpus))
			continue;
		cpu_set_format(event->cpus, &cpus);
		notify(&options->recorder.notifier, NOTE_WARNING,
		       "'%s' is left out, as it counts on none of the CPUs in -C; add one of %s to get it", event->name,
		       buf_text(&cpus));
		buf_free(&cpus);
	}
}

int options_build_events(struct options *options, struct error *err)
{
	const struct event_step *steps = (const struct event_step *)options->steps.data;
	struct recorder_config *recorder = &options->recorder;
	int rc = event_list_create(&recorder->events, NULL, &recorder->notifier, err);

	for (size_t i = 0; rc == 0 && i < options->steps.size / sizeof(*steps); i++)
		rc = take_step(recorder->events, &steps[i], err);
	if (rc == 0)
		rc = event_list_configure(recorder->events, &options->events, err);
	if (rc < 0)
		return rc;
	resolve_terms(options);
	resolve_compression(options);
	warn_of_events_without_cpus(options);
	return 0;
}
