#include "core/recorder.h"

#include "base/system/epoll.h"
#include "base/system/file.h"
#include "base/system/memory_limit.h"
#include "core/mailbox.h"
#include "core/pipeline.h"
#include "core/scopes.h"
#include "core/target/early_maps.h"
#include "core/target/exit_watch.h"
#include "core/target/header_events.h"
#include "core/target/hotplug.h"
#include "core/target/running_share.h"
#include "core/target/thread_counts.h"

#include <errno.h>
#include <stdlib.h>

struct recorder {
	struct recorder_config config;
	struct output_path *output_path;
	struct rings rings;
	struct record_clock clock;
	struct event_fds *fds;
	struct attachment attachment;
	struct header_events header_events;
	struct scopes scopes;
	struct pipeline *pipeline;
	struct early_maps *early_maps;

	int epoll_fd; /* holds the descriptors of the three below */
	struct mailbox mailbox;
	struct hotplug hotplug;
	struct exit_watch *exit_watch;
	bool stopped;

	struct running_shares shares;
	struct buf thread_counts; /* READ records */
};

static int check_cpus(const struct recorder *recorder, struct error *err)
{
	const struct cpu_set *cpus = recorder->config.target.cpus, *online = &recorder->hotplug.online;
	uint32_t missing = CPU_LIMIT;
	bool any_online = false;

	if (!cpus)
		return 0;
	for (uint32_t cpu = cpu_set_next(cpus, 0); cpu < CPU_LIMIT; cpu = cpu_set_next(cpus, cpu + 1)) {
		any_online |= cpu_set_has(online, cpu);
		if (missing == CPU_LIMIT && !cpu_set_has(&recorder->rings.present, cpu))
			missing = cpu;
	}
	if (any_online && missing == CPU_LIMIT)
		return 0;

	struct buf choices = { 0 };
	cpu_set_format(online, &choices);
	if (missing < CPU_LIMIT)
		error_set_kind(err, ERROR_NO_CPU, -ENODEV, "there is no CPU %u; give -C some of %s", missing,
			       buf_text(&choices));
	else
		error_set_kind(err, ERROR_NO_CPU, -ENODEV, "no CPU of -C is online; give it some of %s",
			       buf_text(&choices));
	buf_free(&choices);
	return err->code;
}

static int choose_clock(struct recorder *recorder, struct error *err)
{
	const struct perf_event_attr *attr = &recorder->config.events->events[0].attr;

	if (attr->use_clockid) {
		recorder->clock = record_clock_of(attr->clockid);
		return 0;
	}
	if (record_clock_of_page(recorder->rings.sources[0].ring.page, &recorder->clock))
		return 0;
	return error_set(
		err, -EOPNOTSUPP,
		"-k perf cannot be used here: the readers must read the same clock as the kernel, and this kernel "
		"offers no conversion from the cycle counter (TSC) to it, as in most virtual machines; use -k mono");
}

static int open_events(struct recorder *recorder, struct error *err)
{
	const struct recorder_config *config = &recorder->config;
	const struct target_settings *target = &config->target;
	struct attachment *attachment = &recorder->attachment;

	event_list_fit_dumps(config->events, recorder->rings.sources->ring.size,
			     recorder->rings.sources->backward_ring.size);
	if (event_fds_create(&recorder->fds, config->events, &recorder->rings, target->cpus, err) < 0 ||
	    event_fds_make_room(recorder->fds, 1, 0, false, err) < 0 ||
	    event_fds_open_cpus(recorder->fds, target_is_whole_cpus(target), err) < 0)
		return err->code;
	if (target_attaches(target)) {
		if (attach(attachment, recorder->fds, config->events, target, config->delayed, &config->notifier, err) <
		    0)
			return err->code;
		return exit_watch_create(&recorder->exit_watch, target, recorder->epoll_fd, err);
	}
	if (target->per_cpu)
		return 0;
	buf_append_u32(&attachment->pids, (uint32_t)target->command_pid);
	if (attachment->pids.failed)
		return error_no_memory(err);
	return event_fds_open_task(recorder->fds, (uint32_t)target->command_pid, (uint32_t)target->command_pid, err);
}

static int introduce_ids(struct recorder *recorder, size_t lane, struct error *err)
{
	size_t count;
	const struct event_fd *list = event_fds_of_lane(recorder->fds, lane, &count);

	for (size_t i = 0; i < count; i++)
		if (pipeline_add_id(recorder->pipeline, lane, list[i].id, list[i].event, list[i].file_id, err) < 0)
			return err->code;
	return 0;
}

static int create_pipeline(struct recorder *recorder, struct error *err)
{
	const struct recorder_config *config = &recorder->config;
	const struct pipeline_config pipeline = {
		.sources = recorder->rings.sources,
		.source_count = recorder->rings.count,
		.events = config->events->events,
		.event_count = config->events->count,
		.header_info = &recorder->header_events.header_info,
		.output_path = recorder->output_path,
		.clock = &recorder->clock,
		.buffers = config->buffers,
		.output = config->output,
		.rotation = config->rotation,
		.unwinds = event_list_unwinds(config->events),
		.unbuffered = config->unbuffered,
		.samples_lag = event_list_may_batch_samples(config->events),
		.scan = &recorder->scopes.scan,
		.waits = event_list_off_cpu(config->events) ? &recorder->scopes.waits : NULL,
		.last_records = &recorder->thread_counts,
		.loss_counters = event_fds_loss_counters(recorder->fds),
		.suspects = (const void *)recorder->attachment.suspects.data,
		.suspect_count = recorder->attachment.suspects.size / sizeof(uint32_t),
		.listener = mailbox_listener(&recorder->mailbox),
		.symbols = config->symbols,
		.notifier = &config->notifier,
	};

	if (scopes_plan(&recorder->scopes, config, event_fds_tracker(recorder->fds), &recorder->attachment, err) < 0 ||
	    pipeline_create(&recorder->pipeline, &pipeline, err) < 0)
		return err->code;
	for (size_t lane = 0; lane < recorder->rings.count; lane++)
		if (introduce_ids(recorder, lane, err) < 0)
			return err->code;
	return 0;
}

static bool watches_cpus(const struct recorder_config *config)
{
	for (size_t i = 0; i < config->events->count; i++)
		if (config->events->events[i].cpu_wide)
			return true;
	return config->target.per_cpu;
}

static int prepare(struct recorder *recorder, struct error *err)
{
	struct recorder_config *config = &recorder->config;
	const uint64_t memory_bytes = memory_limit_bytes("");

	config->buffers.memory_limit_bytes = memory_bytes == UINT64_MAX ? 0 : memory_bytes;
	config->buffers.prefers_realtime = thread_may_choose_realtime();
	event_fds_raise_soft_limit();
	if (mailbox_open(&recorder->mailbox, err) < 0)
		return err->code;
	mailbox_hold_writer(&recorder->mailbox, config->rotation.awaits_caller);
	recorder->epoll_fd = epoll_set_create(err);
	if (recorder->epoll_fd < 0)
		return err->code;
	if (epoll_set_add(recorder->epoll_fd, recorder->mailbox.waker) < 0)
		return error_no_memory(err);
	if (output_path_open(&recorder->output_path, config->output.path, config->output.timestamp_name, err) < 0 ||
	    hotplug_open(&recorder->hotplug, recorder->epoll_fd, watches_cpus(config), err) < 0 ||
	    rings_open(&recorder->rings, config->events, &config->buffers, &config->notifier, err) < 0 ||
	    check_cpus(recorder, err) < 0 || choose_clock(recorder, err) < 0 || open_events(recorder, err) < 0 ||
	    header_events_build(&recorder->header_events, config->events, recorder->fds, recorder->rings.count,
				config->command_line, err) < 0)
		return err->code;
	recorder->shares = (struct running_shares){ .fds = recorder->fds,
						    .lane_count = recorder->rings.count,
						    .notifier = &config->notifier };
	if (running_shares_init(&recorder->shares, config->events) < 0)
		return error_no_memory(err);
	return create_pipeline(recorder, err);
}

int recorder_open(struct recorder **out, const struct recorder_config *config, struct error *err)
{
	struct recorder *recorder = malloc(sizeof(*recorder));

	if (!recorder)
		return error_no_memory(err);
	*recorder = (struct recorder){ .config = *config, .epoll_fd = -1, .hotplug = HOTPLUG_INIT };
	if (prepare(recorder, err) < 0) {
		recorder_close(recorder);
		return err->code;
	}
	*out = recorder;
	return 0;
}

struct output_path *recorder_output_path(struct recorder *recorder)
{
	return recorder->output_path;
}

static bool is_tracking_to_enable(const struct event *event, const void *unused)
{
	(void)unused;
	return event->role == EVENT_TRACKING && !event->attr.enable_on_exec;
}

static bool is_other_to_enable(const struct event *event, const void *argument)
{
	const struct recorder_config *config = argument;

	if (event->role == EVENT_TRACKING || (event->role == EVENT_SAMPLING && config->delayed))
		return false;
	return !config->events->events[event->leader].attr.enable_on_exec;
}

static bool is_off_cpu_to_enable(const struct event *event, const void *config)
{
	return event->is_off_cpu && is_other_to_enable(event, config);
}

static bool is_sampling_named(const struct event *event, const void *name)
{
	return event->role == EVENT_SAMPLING && (!name || strcmp(event->name, name) == 0);
}

static bool is_not_sampling(const struct event *event, const void *unused)
{
	(void)unused;
	return event->role != EVENT_SAMPLING;
}

static void watch_maps_early(struct recorder *recorder)
{
	static const struct buf every_task;
	const struct early_maps_config config = {
		.tracking = &event_fds_tracker(recorder->fds)->attr,
		.rings = &recorder->rings,
		.pids = recorder->scopes.scan.whole_system ? &every_task : &recorder->attachment.pids,
		.binaries = pipeline_binaries(recorder->pipeline),
		.priority = { STAGE_BOOST, recorder->config.buffers.prefers_realtime, 0 },
		.flush = pipeline_flush,
		.context = recorder->pipeline,
	};

	recorder->early_maps = config.binaries ? early_maps_start(&config) : NULL;
}

int recorder_start(struct recorder *recorder, struct error *err)
{
	const struct recorder_config *config = &recorder->config;

	event_fds_set_enabled(recorder->fds, true, is_tracking_to_enable, NULL);
	if (pipeline_run(recorder->pipeline, err) < 0 || event_list_attach_programs(config->events, err) < 0)
		return err->code;
	watch_maps_early(recorder);
	if (target_attaches(&config->target))
		event_fds_forget_losses(recorder->fds);
	/* So that each wait that begins after the start has its stack. */
	event_fds_set_enabled(recorder->fds, true, is_off_cpu_to_enable, config);
	pipeline_mark_start(recorder->pipeline);
	event_fds_set_enabled(recorder->fds, true, is_other_to_enable, config);
	pipeline_begin(recorder->pipeline);
	/* The writer waits for this thread after each file, so a crowd of tasks must not starve it either. */
	if (config->rotation.awaits_caller && config->buffers.prefers_realtime)
		thread_set_realtime(NULL, true);
	/* A pipe's reader may take its time. */
	return output_path_is_stream(recorder->output_path) ? 0 : mailbox_await_begun(&recorder->mailbox, err);
}

int recorder_fd(const struct recorder *recorder)
{
	return recorder->epoll_fd;
}

static bool has_cpu_wide_events(const struct recorder *recorder, size_t lane)
{
	size_t count;
	const struct event_fd *list = event_fds_of_lane(recorder->fds, lane, &count);

	return count && list[0].cpu_wide; /* they are opened first */
}

/* Returns whether it is recorded again. */
static bool resume_cpu(struct recorder *recorder, size_t lane)
{
	struct error err;

	if (event_list_refresh_cpus(recorder->config.events, &err) < 0 ||
	    event_fds_reopen_cpu(recorder->fds, lane, &err) < 0 || introduce_ids(recorder, lane, &err) < 0 ||
	    pipeline_commit_ids(recorder->pipeline, lane, &err) < 0) {
		notify(&recorder->config.notifier, NOTE_WARNING, "CPU %u came online but cannot be recorded: %s",
		       recorder->rings.sources[lane].cpu, err.text);
		return false;
	}
	event_fds_restore_cpu(recorder->fds, lane);
	pipeline_note_gap(recorder->pipeline);
	return true;
}

static void follow_hotplug(struct recorder *recorder)
{
	const struct notifier *notifier = &recorder->config.notifier;
	struct cpu_set arrived;
	const bool slept = hotplug_poll(&recorder->hotplug, &arrived);

	if (recorder->stopped)
		return;
	for (size_t lane = 0; lane < recorder->rings.count; lane++) {
		const uint32_t cpu = recorder->rings.sources[lane].cpu;

		if (cpu_set_has(&arrived, cpu) && has_cpu_wide_events(recorder, lane) && resume_cpu(recorder, lane) &&
		    !slept)
			notify(notifier, NOTE_WARNING, "CPU %u came online; it is recorded from now on", cpu);
		cpu_set_remove(&arrived, cpu);
	}
	/* The records' clock has stood still, and a file has only one reading of the wall clock. */
	if (slept && !recorder->rings.sources->backward_ring.page)
		recorder_rotate(recorder);
	if (slept && watches_cpus(&recorder->config))
		notify(notifier, NOTE_WARNING, "the machine was suspended; its CPUs are recorded again from now on");
	for (uint32_t cpu = cpu_set_next(&arrived, 0); cpu < CPU_LIMIT && !slept; cpu = cpu_set_next(&arrived, cpu + 1))
		notify(notifier, NOTE_WARNING,
		       "CPU %u was added to the machine after the start and is not recorded; restart to include it",
		       cpu);
}

static void stop_watching_exits(struct recorder *recorder)
{
	exit_watch_destroy(recorder->exit_watch);
	recorder->exit_watch = NULL;
}

bool recorder_poll(struct recorder *recorder, struct recorder_event *event)
{
	const int ready_fd = epoll_set_next(recorder->epoll_fd);

	if (hotplug_owns(&recorder->hotplug, ready_fd)) {
		if (ready_fd == recorder->hotplug.socket_fd)
			pipeline_check_modules(recorder->pipeline);
		follow_hotplug(recorder);
	} else if (ready_fd >= 0 && ready_fd != recorder->mailbox.waker && exit_watch_all_gone(recorder->exit_watch)) {
		stop_watching_exits(recorder);
		mailbox_post(&recorder->mailbox, RECORDER_TARGETS_GONE);
	}
	if (!mailbox_take(&recorder->mailbox, event))
		return false;
	if (event->kind == RECORDER_FILE && !recorder->stopped)
		running_shares_check(&recorder->shares);
	return true;
}

void recorder_rotate(struct recorder *recorder)
{
	if (recorder->config.rotation.enabled)
		pipeline_rotate(recorder->pipeline);
}

int recorder_set_enabled(struct recorder *recorder, const char *name, bool enabled, struct error *err)
{
	const struct event_list *events = recorder->config.events;
	const struct event *off_cpu = event_list_off_cpu(events);
	const bool concerns_waits = off_cpu && is_sampling_named(off_cpu, name);
	bool known = false;

	for (size_t i = 0; i < events->count; i++)
		known |= is_sampling_named(&events->events[i], name);
	if (!known)
		return error_set(err, -ENOENT, "no event is called '%s'; the evlist command lists their names", name);
	if (recorder->stopped)
		return 0;
	if (concerns_waits && !enabled && pipeline_count_waits(recorder->pipeline, false, err) < 0)
		return err->code;
	event_fds_set_enabled(recorder->fds, enabled, is_sampling_named, name);
	if (enabled && event_fds_share_tracking(recorder->fds))
		pipeline_rescan(recorder->pipeline);
	return concerns_waits && enabled ? pipeline_count_waits(recorder->pipeline, true, err) : 0;
}

void recorder_stop(struct recorder *recorder)
{
	if (recorder->stopped)
		return;
	recorder->stopped = true;
	pipeline_end_waits(recorder->pipeline);
	event_fds_set_enabled(recorder->fds, false, is_sampling_named, NULL);
	event_fds_set_enabled(recorder->fds, false, is_not_sampling, NULL);
	if (recorder->config.thread_counts &&
	    thread_counts_read(recorder->fds, recorder->config.events, &recorder->rings, &recorder->thread_counts) < 0)
		notify(&recorder->config.notifier, NOTE_WARNING,
		       "there is no memory for all the counts of -s; free some");
	pipeline_stop(recorder->pipeline);
	running_shares_read(&recorder->shares);
	stop_watching_exits(recorder);
}

void recorder_abandon(struct recorder *recorder)
{
	pipeline_abandon(recorder->pipeline);
}

void recorder_stats(struct recorder *recorder, struct run_stats *stats)
{
	pipeline_stats(recorder->pipeline, stats);
	stats->events = recorder->shares.events;
	stats->event_count = recorder->shares.count;
}

void recorder_close(struct recorder *recorder)
{
	if (!recorder)
		return;
	if (recorder->pipeline) {
		mailbox_hold_writer(&recorder->mailbox, false);
		recorder_stop(recorder);
	}
	early_maps_destroy(recorder->early_maps);
	if (!pipeline_destroy(recorder->pipeline))
		return;
	stop_watching_exits(recorder);
	header_events_free(&recorder->header_events);
	attachment_free(&recorder->attachment);
	event_fds_destroy(recorder->fds);
	rings_close(&recorder->rings);
	output_path_close(recorder->output_path);
	hotplug_close(&recorder->hotplug);
	mailbox_close(&recorder->mailbox);
	file_close(&recorder->epoll_fd);
	scopes_free(&recorder->scopes);
	buf_free(&recorder->thread_counts);
	running_shares_free(&recorder->shares);
	free(recorder);
}
