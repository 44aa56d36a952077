#include "fastrec/run/loop.h"

#include "base/text/units.h"
#include "base/time/clock.h"
#include "fastrec/report/stderr_queue.h"

#include <errno.h>
#include <poll.h>

#define STATUS_PERIOD_NS (500 * NS_PER_MS)
#define DELIVERY_NS (10 * NS_PER_MS) /* for a signal to a group to reach all of it */
#define HANDLER_NS (500 * NS_PER_MS)
#define PATIENCE_NS (2 * NS_PER_S)
#define STALL_NS (3 * NS_PER_S)
#define ECHO_NS (200 * NS_PER_MS) /* timeout(1) and others signal a process and then its group */
#define BLOCKED_HOOKS_NS (8 * NS_PER_S)

enum phase {
	PHASE_RECORDING,
	PHASE_STOPPING, /* the last file is being finished */
	PHASE_FINISHED, /* the files are; the command, the store and file hooks may still run */
	PHASE_END_HOOK,
};

/* Each is a time on CLOCK_MONOTONIC, or TIME_NEVER. */
enum timer {
	TIMER_STATUS,	 /* redraw the status line */
	TIMER_TERMINATE, /* send the command TERM */
	TIMER_PATIENCE,	 /* say that the command is being waited for */
	TIMER_STALL,	 /* see whether the pipe has taken anything */
	TIMER_HOOKS,	 /* look at the store and the hooks that hold up the exit */
	TIMER_COUNT,
};

struct loop {
	struct loop_config config; /* its recorder is closed, and NULL, soon after PHASE_FINISHED */
	struct hooks *hooks;

	enum phase phase;
	uint64_t timers_ns[TIMER_COUNT];
	struct ending ending;
	uint64_t first_stop_signal_ns;
	uint64_t bytes_at_stall_check;
	bool told_of_hooks, told_of_store;
	struct error failure; /* the first one */
};

static uint64_t now_ns(void)
{
	return clock_now_ns(CLOCK_MONOTONIC);
}

static void tell_service(const struct loop *loop, const char *state)
{
	service_tell(loop->config.service, state, &loop->config.options->recorder.notifier);
}

/* An INT may have gone to the command too, and our TERM must not cut short what it does about that. */
static uint64_t grace_ns(const struct loop *loop)
{
	if (loop->ending.stop.number != SIGINT)
		return 0;
	return workload_handles_interrupt(loop->config.workload) ? HANDLER_NS : DELIVERY_NS;
}

static void stop(struct loop *loop)
{
	if (loop->phase != PHASE_RECORDING)
		return;
	loop->phase = PHASE_STOPPING;
	recorder_stop(loop->config.recorder);
	requests_stop(loop->config.requests);
	loop->timers_ns[TIMER_TERMINATE] = now_ns() + grace_ns(loop);
	tell_service(loop, "STOPPING=1");
}

static void fail(struct loop *loop, const struct error *err)
{
	if (!loop->failure.code || strcmp(err->text, loop->failure.text) != 0)
		console_error(err);
	if (!loop->failure.code)
		loop->failure = *err;
	stop(loop);
}

/* rc is 0 to go on, positive to stop, or negative for a failure. */
static void act_on(struct loop *loop, int rc, const struct error *err)
{
	if (rc < 0)
		fail(loop, err);
	else if (rc > 0)
		stop(loop);
}

static struct outcome outcome_of(const struct loop *loop)
{
	/* Ctrl-C also ends the reader of a pipe, and a script must still see an interrupt. */
	const bool reader_stopped_too = loop->failure.code == -EPIPE && loop->ending.stop.number;

	if (loop->failure.code && !reader_stopped_too)
		return outcome_of_error(&loop->failure);
	return outcome_of_ending(&loop->ending);
}

static void write_stats(struct loop *loop)
{
	struct error err;

	act_on(loop, progress_write_stats(loop->config.progress, loop->config.recorder, &loop->failure, &err), &err);
}

static uint64_t bytes_streamed(const struct loop *loop)
{
	struct run_stats stats;

	recorder_stats(loop->config.recorder, &stats);
	return stats.streamed_bytes;
}

static void watch_for_stall(struct loop *loop)
{
	if (loop->phase != PHASE_STOPPING || !loop->config.options->streaming)
		return;
	loop->bytes_at_stall_check = bytes_streamed(loop);
	loop->timers_ns[TIMER_STALL] = now_ns() + STALL_NS;
}

static void check_for_stall(struct loop *loop)
{
	if (loop->phase == PHASE_STOPPING && bytes_streamed(loop) == loop->bytes_at_stall_check)
		recorder_abandon(loop->config.recorder);
	watch_for_stall(loop);
}

/* A second signal: the user will not wait for a pipe, the store or hooks. A file is still finished. */
static void hurry(struct loop *loop)
{
	if (loop->phase == PHASE_STOPPING && loop->config.options->streaming)
		recorder_abandon(loop->config.recorder);
	workload_terminate(loop->config.workload);
	storing_give_up(loop->config.storing);
	hooks_close_by(loop->hooks, 0);
}

static void take_stop_signal(struct loop *loop, struct caught_signal caught)
{
	if (loop->ending.stop.number) {
		if (now_ns() - loop->first_stop_signal_ns > ECHO_NS)
			hurry(loop);
		return;
	}
	loop->ending.stop = caught;
	loop->first_stop_signal_ns = now_ns();
	loop->told_of_hooks = loop->told_of_store = false;
	stop(loop);
	watch_for_stall(loop);
}

static void reap_workload(struct loop *loop)
{
	struct error err;
	const int rc = workload_reap(loop->config.workload, &err);

	if (rc != 0)
		loop->ending.wait_status = loop->config.workload->wait_status;
	act_on(loop, rc, &err);
}

/* The kernel hands out waiting signals by number, not by age. A USR2 that waits beside an INT was surely first. */
static void take_signals(struct loop *loop)
{
	struct caught_signal caught, stop_signal = { 0 };
	bool child_ended = false;

	while (signals_take(loop->config.signal_fd, &caught)) {
		if (caught.number == SIGUSR2)
			requests_rotate_on_signal(loop->config.requests);
		else if (caught.number == SIGCHLD)
			child_ended = true;
		else if (!stop_signal.number)
			stop_signal = caught;
	}
	if (stop_signal.number)
		take_stop_signal(loop, stop_signal);
	if (child_ended)
		reap_workload(loop);
}

static void take_file(struct loop *loop, const struct file_report *file)
{
	struct error err;

	if (!loop->config.options->streaming)
		act_on(loop, files_add(loop->config.files, file, &err), &err);
	storing_add_file(loop->config.storing, file);
	if (file->stamp) {
		write_stats(loop);
		console_say(loop->config.console, "[ fastrec: Dump %s ]", file->path);
	}
}

static void finish(struct loop *loop)
{
	struct error err;

	loop->timers_ns[TIMER_STATUS] = TIME_NEVER;
	act_on(loop, progress_sum_up(loop->config.progress, loop->config.recorder, &err), &err);
	loop->phase = PHASE_FINISHED;
	files_finish(loop->config.files);
	storing_finish(loop->config.storing);
	write_stats(loop);
	loop->timers_ns[TIMER_HOOKS] = now_ns() + PATIENCE_NS;
}

static void take_event(struct loop *loop, const struct recorder_event *event)
{
	switch (event->kind) {
	case RECORDER_FILE:
		take_file(loop, &event->file);
		break;
	case RECORDER_TARGETS_GONE:
		loop->ending.targets_gone = loop->phase == PHASE_RECORDING;
		stop(loop);
		break;
	case RECORDER_SIZE_LIMIT:
		console_say(loop->config.console, "[ fastrec: --max-size is reached, stopping ]");
		stop(loop);
		break;
	case RECORDER_FAILED:
		fail(loop, &event->error);
		break;
	case RECORDER_FINISHED:
		finish(loop);
		break;
	}
}

static void take_events(struct loop *loop)
{
	struct recorder_event event;

	while (loop->phase < PHASE_FINISHED && recorder_poll(loop->config.recorder, &event))
		take_event(loop, &event);
}

static void check_last_hooks(struct loop *loop, uint64_t time_ns)
{
	const size_t count = hooks_count(loop->hooks);
	const struct storing *storing = loop->config.storing;
	const char *const how_often = loop->ending.stop.number ? "again" : "twice";

	if (storing->is_waiting && !loop->told_of_store)
		console_say(loop->config.console, "[ fastrec: copying binaries to %s; send INT or TERM %s to give up ]",
			    store_dir(storing->store), how_often);
	loop->told_of_store |= storing->is_waiting;
	if (count && !loop->told_of_hooks)
		console_say(loop->config.console, "[ fastrec: waiting for %zu hook%s; send INT or TERM %s to give up ]",
			    count, plural(count), how_often);
	loop->told_of_hooks |= count > 0;
	/* Hooks share standard error, so one that prints would wait for as long as it is blocked. */
	if (loop->ending.stop.number && stderr_queue_is_blocked())
		hooks_close_by(loop->hooks, time_ns + BLOCKED_HOOKS_NS);
	loop->timers_ns[TIMER_HOOKS] = time_ns + PATIENCE_NS;
}

static bool expires(struct loop *loop, enum timer timer, uint64_t time_ns)
{
	if (time_ns < loop->timers_ns[timer])
		return false;
	loop->timers_ns[timer] = TIME_NEVER;
	return true;
}

static void check_timers(struct loop *loop)
{
	const struct workload *workload = loop->config.workload;
	const uint64_t time_ns = now_ns();
	struct error err;

	act_on(loop, requests_follow_delay(loop->config.requests, time_ns, &err), &err);
	if (expires(loop, TIMER_STATUS, time_ns)) {
		progress_show_status(loop->config.progress, loop->config.recorder);
		loop->timers_ns[TIMER_STATUS] = time_ns + STATUS_PERIOD_NS;
	}
	if (expires(loop, TIMER_STALL, time_ns))
		check_for_stall(loop);
	if (expires(loop, TIMER_TERMINATE, time_ns)) {
		workload_terminate(workload);
		loop->timers_ns[TIMER_PATIENCE] = time_ns + PATIENCE_NS;
	}
	if (expires(loop, TIMER_PATIENCE, time_ns) && workload->alive)
		console_say(loop->config.console, "[ fastrec: waiting for %s (pid %d), which was sent TERM ]",
			    workload->name, (int)workload->pid);
	if (expires(loop, TIMER_HOOKS, time_ns))
		check_last_hooks(loop, time_ns);
}

static void run_end_hook(struct loop *loop)
{
	const struct hook_settings *settings = &loop->config.options->hooks;
	const struct run_stats *totals = &loop->config.progress->totals;

	loop->phase = PHASE_END_HOOK;
	/* Since the last time, hooks may have failed, and they or the store may have had files deleted. */
	if (settings->on_start || settings->on_file || loop->config.options->retention.max_bytes)
		write_stats(loop);

	const struct hook_job job = { .kind = HOOK_END,
				      .has_file = loop->config.files->has_last,
				      .stamp = loop->config.files->last_stamp,
				      .bytes = totals->bytes,
				      .counts = totals->counts,
				      .files = totals->files,
				      .exit_status = outcome_of(loop).status };
	hooks_begin_closing(loop->hooks, now_ns());
	if (hooks_add(loop->hooks, &job))
		stderr_queue_settle(); /* the summary comes before its output */
	hooks_poll(loop->hooks, now_ns());
}

static void tend_hooks(struct loop *loop)
{
	struct storing *storing = loop->config.storing;
	uint64_t ready_files;

	/* The end of a hook can give the store work, and the store can let further hooks start. */
	do {
		ready_files = loop->hooks->ready_files;
		hooks_poll(loop->hooks, now_ns());
		storing_poll(storing, now_ns());
	} while (ready_files != loop->hooks->ready_files);
	if (loop->phase == PHASE_FINISHED && !storing->is_waiting && loop->hooks->closing_ns == TIME_NEVER)
		hooks_begin_closing(loop->hooks, now_ns());
	if (loop->phase != PHASE_FINISHED || hooks_count(loop->hooks) || storing->is_waiting)
		return;
	files_unlock(loop->config.files);
	if (!loop->config.workload->alive)
		run_end_hook(loop);
}

static uint64_t next_deadline_ns(const struct loop *loop)
{
	uint64_t deadline_ns = min_u64(requests_deadline_ns(loop->config.requests), hooks_deadline_ns(loop->hooks));

	deadline_ns = min_u64(deadline_ns, storing_deadline_ns(loop->config.storing));
	for (size_t i = 0; i < TIMER_COUNT; i++)
		deadline_ns = min_u64(deadline_ns, loop->timers_ns[i]);
	return deadline_ns;
}

static void wait_and_react(struct loop *loop)
{
	struct pollfd watched[] = {
		{ .fd = loop->config.signal_fd, .events = POLLIN },
		{ .fd = requests_fd(loop->config.requests), .events = POLLIN },
		{ .fd = loop->phase < PHASE_FINISHED ? recorder_fd(loop->config.recorder) : -1, .events = POLLIN },
		{ .fd = storing_fd(loop->config.storing), .events = POLLIN },
	};
	const uint64_t deadline_ns = next_deadline_ns(loop);
	const struct timespec timeout = timespec_from_ns(sub_or_zero(deadline_ns, now_ns()));
	struct error err;

	/* It fails only for a moment, when the kernel is short of memory or we were stopped: then just come again. */
	if (ppoll(watched, ARRAY_SIZE(watched), deadline_ns == TIME_NEVER ? NULL : &timeout, NULL) < 0)
		return;
	if (watched[0].revents)
		take_signals(loop);
	if (watched[1].revents)
		act_on(loop, requests_take_commands(loop->config.requests, &err), &err);
	check_timers(loop);
	if (watched[2].revents)
		take_events(loop);
}

static void begin(struct loop *loop)
{
	const struct loop_config *config = &loop->config;

	for (size_t i = 0; i < TIMER_COUNT; i++)
		loop->timers_ns[i] = TIME_NEVER;
	write_stats(loop);
	stderr_queue_settle(); /* what was said so far comes before the command's output */
	if (signals_pending_stop())
		workload_cancel(config->workload);
	workload_release(config->workload);
	if (progress_wants_status_line(config->progress))
		loop->timers_ns[TIMER_STATUS] = now_ns() + STATUS_PERIOD_NS;
	requests_start(config->requests, config->recorder, now_ns());
	tell_service(loop, "READY=1");
	hooks_poll(loop->hooks, now_ns());
	files_report_earlier(config->files);
}

struct outcome loop_run(const struct loop_config *config)
{
	struct loop loop = { .config = *config, .hooks = &config->files->hooks };

	begin(&loop);
	for (;;) {
		tend_hooks(&loop);

		/*
		 * Closing can take the kernel seconds, so the last hooks and the command's TERM are sent off first. It
		 * also drops what the store has not been told yet.
		 */
		if (loop.phase >= PHASE_FINISHED && loop.config.recorder && !config->storing->is_waiting) {
			check_timers(&loop);
			recorder_close(loop.config.recorder);
			loop.config.recorder = NULL;
		}
		if (loop.phase == PHASE_END_HOOK && !hooks_count(loop.hooks))
			break;
		wait_and_react(&loop);
	}
	stderr_queue_flush();
	if (progress_stats_miss_drops(config->progress))
		write_stats(&loop);
	return outcome_of(&loop);
}
