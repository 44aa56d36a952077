/*
 * The whole recorder, against the kernel, on a child that works and naps. It unwinds CPU samples, and then the waits of
 * --off-cpu, through rotations and pauses. Most stacks must be whole; the sanitizer judges the hand-overs.
 */
#include "base/time/clock.h"
#include "core/recorder.h"

#include <errno.h>
#include <ftw.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#define FILES 8
#define WHOLE_STACKS 200
#define MOST_FILES 1000
#define SKIPPED 77

static pid_t start_child(void)
{
	const pid_t pid = fork();

	if (pid)
		return pid;
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	for (;;) {
		for (volatile uint32_t count = 0; count < 200000; count++)
			continue;
		usleep(500);
	}
}

static bool has_enough(const struct run_stats *stats)
{
	const uint64_t whole = stats->stacks.ends[STACK_WHOLE];

	return stats->files >= FILES && whole >= WHOLE_STACKS && whole > stack_counts_total(&stats->stacks) / 2;
}

static int end_file(struct recorder *recorder, bool *is_stopping, struct error *err)
{
	struct run_stats stats;

	if (*is_stopping)
		return 0;
	recorder_stats(recorder, &stats);
	if (stats.files > MOST_FILES)
		return error_set(err, -ENODATA, "too few stacks are whole");
	if (has_enough(&stats)) {
		printf("%lu files, %lu whole stacks\n", stats.files, stats.stacks.ends[STACK_WHOLE]);
		*is_stopping = true;
		recorder_stop(recorder);
		return 0;
	}
	return recorder_set_enabled(recorder, NULL, false, err) < 0 ? err->code
								    : recorder_set_enabled(recorder, NULL, true, err);
}

static int follow(struct recorder *recorder, struct error *err)
{
	struct recorder_event event;

	for (bool is_stopping = false;;) {
		if (!recorder_poll(recorder, &event)) {
			poll(&(struct pollfd){ .fd = recorder_fd(recorder), .events = POLLIN }, 1, -1);
		} else if (event.kind == RECORDER_FILE) {
			if (end_file(recorder, &is_stopping, err) < 0)
				return err->code;
		} else if (event.kind == RECORDER_FINISHED) {
			return 0;
		} else {
			return error_set(err, -EIO, "the recording ended early: %s",
					 event.kind == RECORDER_FAILED ? event.error.text : "the child has gone");
		}
	}
}

/* Returns the exit status. The dummy takes no samples, so with --off-cpu each stack is a wait's. */
static int record(uint32_t pid, const char *path, bool off_cpu)
{
	const struct event_options options = { .call_graph = CALL_GRAPH_DWARF,
					       .clock = CLOCK_MONOTONIC,
					       .off_cpu = off_cpu };
	struct recorder_config config = { .target = { .pids = &pid, .pid_count = 1 },
					  .output = { .path = path, .compress = COMPRESS_ALWAYS, .level = 1 },
					  .rotation = { .enabled = true, .period_ns = 50 * NS_PER_MS },
					  .off_cpu_threshold_ns = NS_PER_MS,
					  .scan_tasks = true,
					  .scan_maps = true,
					  .command_line = (const char *const[]){ "recorder_stacks", NULL } };
	struct recorder *recorder = NULL;
	struct error err = { 0 };
	int status = 0;

	if (event_list_create(&config.events, NULL, &config.notifier, &err) < 0 ||
	    event_list_parse(config.events, off_cpu ? "dummy" : "cpu-clock:u", EVENT_SAMPLING, &err) < 0 ||
	    event_list_configure(config.events, &options, &err) < 0 || recorder_open(&recorder, &config, &err) < 0)
		status = err.code == -EACCES || err.code == -EPERM ? SKIPPED : 1;
	else if (recorder_start(recorder, &err) < 0 || follow(recorder, &err) < 0)
		status = 1;
	if (status)
		puts(err.text);
	recorder_close(recorder);
	event_list_destroy(config.events);
	return status;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
	(void)status, (void)type, (void)place;
	return remove(path);
}

int main(void)
{
	char folder[] = "/tmp/fastrec-test-XXXXXX", path[sizeof(folder) + 16];
	const pid_t child = start_child();

	if (child < 0 || !mkdtemp(folder))
		return 1;
	snprintf(path, sizeof(path), "%s/perf.data", folder);

	int status = record((uint32_t)child, path, false);
	if (status == 0)
		status = record((uint32_t)child, path, true);
	kill(child, SIGKILL);
	waitpid(child, NULL, 0);
	nftw(folder, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
	return status;
}
