/* Waits for signals, news, commands and timers, and leads a run through its phases. Idle, it never wakes. */
#include "fastrec/run/state.h"

#include <errno.h>
#include <poll.h>

#define DELIVERY_NS (10 * NS_PER_MS) /* for a signal to a group to reach all of it */
#define HANDLER_NS (500 * NS_PER_MS)
#define PATIENCE_NS (2 * NS_PER_S)
#define STALL_NS (3 * NS_PER_S)
#define ECHO_NS (200 * NS_PER_MS) /* timeout(1) and others signal a process and then its group */

static uint64_t now_ns(void)
{
	return clock_now_ns(CLOCK_MONOTONIC);
}

/* An INT may have gone to the command too, and our TERM must not cut short what it does about that. */
static uint64_t grace_ns(const struct run *run)
{
	if (run->ending.stop.number != SIGINT)
		return 0;
	return workload_handles_interrupt(&run->workload) ? HANDLER_NS : DELIVERY_NS;
}

void run_stop(struct run *run)
{
	if (run->phase != PHASE_RECORDING)
		return;
	run->phase = PHASE_STOPPING;
	recorder_stop(run->recorder);
	run->delay = (struct delay){ 0 };
	run->timers_ns[TIMER_TERMINATE] = now_ns() + grace_ns(run);
	service_tell(&run->service, "STOPPING=1", run->notifier);
}

void run_fail(struct run *run, const struct error *err)
{
	if (!run->failure.code || strcmp(err->text, run->failure.text) != 0)
		console_error(run->console, err);
	if (!run->failure.code)
		run->failure = *err;
	run_stop(run);
}

struct outcome run_outcome(const struct run *run)
{
	/* Ctrl-C also ends the reader of a pipe, and a script must still see an interrupt. */
	const bool reader_stopped_too = run->failure.code == -EPIPE && run->ending.stop.number;

	if (run->failure.code && !reader_stopped_too)
		return outcome_of_error(&run->failure);
	return outcome_of_ending(&run->ending);
}

static uint64_t bytes_streamed(const struct run *run)
{
	struct run_stats stats;

	recorder_stats(run->recorder, &stats);
	return stats.streamed_bytes;
}

static void watch_for_stall(struct run *run)
{
	if (run->phase != PHASE_STOPPING || !run->options->streaming)
		return;
	run->bytes_at_stall_check = bytes_streamed(run);
	run->timers_ns[TIMER_STALL] = now_ns() + STALL_NS;
}

static void check_for_stall(struct run *run)
{
	if (run->phase == PHASE_STOPPING && bytes_streamed(run) == run->bytes_at_stall_check)
		recorder_abandon(run->recorder);
	watch_for_stall(run);
}

/* A second signal: the user will not wait for a pipe or for hooks. A file is still finished. */
static void hurry(struct run *run)
{
	if (run->phase == PHASE_STOPPING && run->options->streaming)
		recorder_abandon(run->recorder);
	workload_terminate(&run->workload);
	hooks_give_up(&run->hooks);
}

static void take_stop_signal(struct run *run, struct signal_news news)
{
	if (run->ending.stop.number) {
		if (now_ns() - run->first_stop_signal_ns > ECHO_NS)
			hurry(run);
		return;
	}
	run->ending.stop = news;
	run->first_stop_signal_ns = now_ns();
	run_stop(run);
	watch_for_stall(run);
}

static void reap_workload(struct run *run)
{
	struct error err;
	const int rc = workload_reap(&run->workload, &err);

	if (rc == 0)
		return;
	run->ending.wait_status = run->workload.wait_status;
	if (rc < 0)
		run_fail(run, &err);
	run_stop(run);
}

/* The kernel hands out waiting signals by number, not by age. A USR2 that waits beside an INT was surely first. */
static void take_signals(struct run *run)
{
	struct signal_news news, stop = { 0 };
	bool child_ended = false;

	while (signals_take(run->signal_fd, &news)) {
		if (news.number == SIGUSR2)
			run_rotate_on_signal(run);
		else if (news.number == SIGCHLD)
			child_ended = true;
		else if (!stop.number)
			stop = news;
	}
	if (stop.number)
		take_stop_signal(run, stop);
	if (child_ended)
		reap_workload(run);
}

static void take_commands(struct run *run)
{
	struct command command;

	control_read(&run->control);
	while (control_take(&run->control, &command))
		run_obey(run, &command);
}

static void finish(struct run *run)
{
	run->timers_ns[TIMER_STATUS] = TIME_NEVER;
	run_sum_up(run);
	run->phase = PHASE_FINISHED;
	retention_enforce(&run->retention, false);
	run_write_stats(run);
	if (run->hooks.closing_ns == TIME_NEVER)
		hooks_begin_closing(&run->hooks, now_ns());
}

static void take_one_news(struct run *run, const struct news *news)
{
	switch (news->kind) {
	case NEWS_FILE:
		run_note_file(run, &news->file);
		break;
	case NEWS_TARGETS_GONE:
		run->ending.targets_gone = run->phase == PHASE_RECORDING;
		run_stop(run);
		break;
	case NEWS_SIZE_LIMIT:
		console_say(run->console, "[ fastrec: --max-size is reached, stopping ]");
		run_stop(run);
		break;
	case NEWS_FAILED:
		run_fail(run, &news->error);
		break;
	case NEWS_FINISHED:
		finish(run);
		break;
	}
}

static void take_news(struct run *run)
{
	struct news news;

	while (run->phase < PHASE_FINISHED && recorder_poll(run->recorder, &news))
		take_one_news(run, &news);
}

static bool expires(struct run *run, enum timer timer, uint64_t time_ns)
{
	if (time_ns < run->timers_ns[timer])
		return false;
	run->timers_ns[timer] = TIME_NEVER;
	return true;
}

static void check_timers(struct run *run)
{
	const uint64_t time_ns = now_ns();

	run_follow_delay(run, time_ns);
	if (expires(run, TIMER_STATUS, time_ns))
		run_show_status(run, time_ns);
	if (expires(run, TIMER_STALL, time_ns))
		check_for_stall(run);
	if (expires(run, TIMER_TERMINATE, time_ns)) {
		workload_terminate(&run->workload);
		run->timers_ns[TIMER_PATIENCE] = time_ns + PATIENCE_NS;
	}
	if (expires(run, TIMER_PATIENCE, time_ns) && run->workload.alive)
		console_say(run->console, "[ fastrec: waiting for %s (pid %d), which was sent TERM ]",
			    run->workload.name, (int)run->workload.pid);
}

static void tend_hooks(struct run *run)
{
	if (hooks_poll(&run->hooks, now_ns()))
		retention_enforce(&run->retention, run->phase < PHASE_FINISHED);
	if (run->phase != PHASE_FINISHED || run->workload.alive || !hooks_idle(&run->hooks))
		return;
	run->phase = PHASE_END_HOOK;
	if (run->options->hooks.on_start || run->options->hooks.on_file)
		run_write_stats(run); /* they may have failed, or let files be deleted, since the last time */
	hooks_begin_closing(&run->hooks, now_ns());
	hooks_on_end(&run->hooks, &run->totals, run->last_file, run_outcome(run).status);
	hooks_poll(&run->hooks, now_ns());
}

static uint64_t next_deadline_ns(const struct run *run)
{
	uint64_t deadline_ns = min_u64(delay_deadline_ns(&run->delay), hooks_deadline_ns(&run->hooks));

	for (size_t i = 0; i < TIMER_COUNT; i++)
		deadline_ns = min_u64(deadline_ns, run->timers_ns[i]);
	return deadline_ns;
}

static void wait_and_react(struct run *run)
{
	struct pollfd watched[] = {
		{ .fd = run->signal_fd, .events = POLLIN },
		{ .fd = run->control.ended ? -1 : run->control.command_fd, .events = POLLIN },
		{ .fd = run->recorder ? recorder_fd(run->recorder) : -1, .events = POLLIN },
	};
	const uint64_t deadline_ns = next_deadline_ns(run);
	const struct timespec timeout = timespec_from_ns(sub_or_zero(deadline_ns, now_ns()));

	/* It fails only for a moment, when the kernel is short of memory or we were stopped: then just come again. */
	if (ppoll(watched, ARRAY_SIZE(watched), deadline_ns == TIME_NEVER ? NULL : &timeout, NULL) < 0)
		return;
	if (watched[0].revents)
		take_signals(run);
	if (watched[1].revents)
		take_commands(run);
	check_timers(run);
	if (watched[2].revents)
		take_news(run);
}

void run_loop(struct run *run)
{
	for (;;) {
		tend_hooks(run);

		/* Closing can take the kernel seconds, so the last hooks and the command's TERM are sent off first. */
		if (run->phase >= PHASE_FINISHED && run->recorder) {
			check_timers(run);
			recorder_close(run->recorder);
			run->recorder = NULL;
		}
		if (run->phase == PHASE_END_HOOK && hooks_idle(&run->hooks))
			return;
		wait_and_react(run);
	}
}
