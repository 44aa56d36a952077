#include "fastrec/process/hooks.h"

#include "base/time/clock.h"
#include "fastrec/process/hook_spawn.h"

#include <errno.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#define DEFAULT_TIMEOUT_NS (600 * NS_PER_S)
#define DYING_NS (2 * NS_PER_S) /* how long to wait for a killed hook, which may be stuck on a dead disk */
#define LEFT_FOR_NEXT_RUN "; start a rotating run on this output to have it run again"

static const char *const kind_names[] = { [HOOK_START] = "start", [HOOK_FILE] = "file", [HOOK_END] = "end" };

static const char *command_of(const struct hooks *hooks, enum hook_kind kind)
{
	const struct hook_settings *settings = &hooks->options->hooks;

	if (kind == HOOK_FILE)
		return settings->on_file;
	return kind == HOOK_START ? settings->on_start : settings->on_end;
}

static uint64_t timeout_ns(const struct hooks *hooks)
{
	return hooks->options->hooks.timeout_ns ? hooks->options->hooks.timeout_ns : DEFAULT_TIMEOUT_NS;
}

static size_t waiting_count(const struct hooks *hooks)
{
	return hooks->waiting.size / sizeof(struct hook_job) - hooks->started;
}

static void report(struct hooks *hooks, const struct hook_job *job, const char *what, const char *detail)
{
	char path[PATH_MAX] = "";

	if (job->kind == HOOK_FILE)
		series_path(hooks->series, job->stamp, path);
	hooks->failures += job->kind != HOOK_END;
	notify(&hooks->options->recorder.notifier, NOTE_WARNING, "the --on-%s hook%s%s %s%s", kind_names[job->kind],
	       *path ? " for " : "", path, what, detail);
}

static bool is_marked(const struct hook_job *job)
{
	return job->kind == HOOK_FILE && job->stamp;
}

static void clear_mark(const struct hooks *hooks, const struct hook_job *job)
{
	if (is_marked(job))
		series_clear_pending(hooks->series, job->stamp);
}

static void tell_listener(const struct hooks *hooks, const struct hook_job *job)
{
	if (job->kind == HOOK_FILE)
		hooks->listener.on_file_done(hooks->listener.context, job->stamp);
}

void hooks_init(struct hooks *hooks, const struct options *options, const struct child_state *child_state,
		const struct series *series, struct hook_listener listener)
{
	*hooks = (struct hooks){ .options = options,
				 .child_state = child_state,
				 .series = series,
				 .listener = listener,
				 .ready_files = UINT64_MAX,
				 .closing_ns = TIME_NEVER };
}

void hooks_free(struct hooks *hooks)
{
	buf_free(&hooks->waiting);
}

bool hooks_add(struct hooks *hooks, const struct hook_job *job)
{
	if (!command_of(hooks, job->kind))
		return false;
	if (waiting_count(hooks) >= HOOKS_WAITING_LIMIT) {
		report(hooks, job, "was not run, as too many wait already", LEFT_FOR_NEXT_RUN);
		return false;
	}
	buf_append(&hooks->waiting, job, sizeof(*job));
	if (!hooks->waiting.failed)
		return true;
	report(hooks, job, "was not run: ", strerror(ENOMEM));
	hooks->waiting.failed = false; /* the queue is intact, and the next hook may fare better */
	return false;
}

static struct hook_job take_waiting(struct hooks *hooks)
{
	struct hook_job *jobs = (struct hook_job *)hooks->waiting.data;
	const struct hook_job job = jobs[hooks->started++];
	const size_t left = waiting_count(hooks);

	if (left <= hooks->started) {
		memmove(jobs, jobs + hooks->started, left * sizeof(*jobs));
		buf_truncate(&hooks->waiting, left * sizeof(*jobs));
		hooks->started = 0;
	}
	return job;
}

void hooks_begin_closing(struct hooks *hooks, uint64_t now_ns)
{
	hooks->closing_ns = now_ns + timeout_ns(hooks);
}

void hooks_close_by(struct hooks *hooks, uint64_t deadline_ns)
{
	hooks->closing_ns = min_u64(hooks->closing_ns, deadline_ns);
}

static void describe(const struct hooks *hooks, const struct hook_job *job, struct buf *variables)
{
	char path[PATH_MAX];

	hook_variable_text(variables, "HOOK", kind_names[job->kind]);
	hook_variable_number(variables, "PID", (uint64_t)getpid());
	hook_variable_text(variables, "OUTPUT",
			   hooks->series ? series_path(hooks->series, 0, path) : hooks->options->recorder.output.path);
	if (job->kind == HOOK_START)
		return;
	hook_variable_text(variables, "FILE", job->has_file ? series_path(hooks->series, job->stamp, path) : "");
	if (job->kind == HOOK_FILE) {
		hook_variable_number(variables, "SEQUENCE", job->sequence);
		hook_variable_number(variables, "RECOVERED", job->recovered);
	} else {
		hook_variable_number(variables, "FILES", job->files);
		hook_variable_number(variables, "STATUS", (uint64_t)job->exit_status);
	}
	hook_variable_number(variables, "BYTES", job->bytes);
	hook_variable_number(variables, "SAMPLES", job->counts.samples);
	hook_variable_number(variables, "LOST", job->counts.lost_samples);
	hook_variable_number(variables, "LOST_TRACKING", job->counts.lost_tracking);
	hook_variable_number(variables, "LATE", job->counts.late);
	hook_variable_number(variables, "THROTTLED", job->counts.throttled);
}

/* Checks that the file is still there, and completes the job of an earlier run's. -ENOENT if it is not. */
static int look_at_file(const struct hooks *hooks, struct hook_job *job)
{
	struct file_note note;
	struct stat entry;

	if (!series_look_up(hooks->series, job->stamp, &entry))
		return -errno;
	if (!job->recovered)
		return 0;

	const int rc = series_read_note(hooks->series, job->stamp, &note);
	if (rc <= 0)
		return rc < 0 ? rc : -ENOENT;
	job->sequence = note.sequence;
	job->counts = note.counts;
	job->bytes = (uint64_t)entry.st_size;
	return 0;
}

/* Returns the pid, or a negative errno. */
static pid_t start(const struct hooks *hooks, struct hook_job *job)
{
	struct buf variables = { 0 };
	const int rc = job->kind == HOOK_FILE ? look_at_file(hooks, job) : 0;

	if (rc < 0)
		return rc;
	describe(hooks, job, &variables);

	const pid_t pid =
		hook_spawn(command_of(hooks, job->kind), &variables, hooks->child_state, hooks->options->uses_stdout);
	buf_free(&variables);
	return pid;
}

/* Starts the first job that waits, or reports and drops it. */
static void start_next(struct hooks *hooks, uint64_t now_ns)
{
	struct hook_job job = take_waiting(hooks);
	const pid_t pid = now_ns < hooks->closing_ns ? start(hooks, &job) : 0;

	if (pid > 0) {
		hooks->running[hooks->running_count++] =
			(struct running_hook){ .job = job, .pid = pid, .deadline_ns = now_ns + timeout_ns(hooks) };
		return;
	}
	if (pid == 0) {
		report(hooks, &job, "was not run, as the time for hooks was up",
		       is_marked(&job) ? LEFT_FOR_NEXT_RUN : "; raise --hook-timeout");
	} else if (pid == -ENOENT) {
		report(hooks, &job, "was not run, as the file is gone", "; make it faster, or keep files longer");
		clear_mark(hooks, &job);
	} else {
		report(hooks, &job, "could not be started: ", strerror(-pid));
	}
	tell_listener(hooks, &job);
}

static void report_status(struct hooks *hooks, const struct hook_job *job, int status)
{
	char detail[80];

	if (WIFSIGNALED(status)) {
		snprintf(detail, sizeof(detail), "%d (%s)", WTERMSIG(status), strsignal(WTERMSIG(status)));
		report(hooks, job, "was killed by signal ", detail);
	} else if (WEXITSTATUS(status) != 0) {
		snprintf(detail, sizeof(detail), "%d", WEXITSTATUS(status));
		report(hooks, job, "failed with status ", detail);
	}
}

static uint64_t deadline_of(const struct hooks *hooks, const struct running_hook *hook)
{
	return hook->killed ? hook->deadline_ns : min_u64(hook->deadline_ns, hooks->closing_ns);
}

static void kill_hook(struct hooks *hooks, struct running_hook *hook, uint64_t now_ns)
{
	kill(-hook->pid, SIGKILL);
	if (now_ns >= hook->deadline_ns) {
		report(hooks, &hook->job, "timed out and was killed", "; make it faster, or raise --hook-timeout");
		clear_mark(hooks, &hook->job);
	} else {
		report(hooks, &hook->job, "was killed, as the time for hooks was up",
		       is_marked(&hook->job) ? LEFT_FOR_NEXT_RUN : "; make it faster, or raise --hook-timeout");
	}
	hook->killed = true;
	hook->deadline_ns = now_ns + DYING_NS;
}

static bool is_over(struct hooks *hooks, struct running_hook *hook, uint64_t now_ns)
{
	int status = 0;

	if (waitpid(hook->pid, &status, WNOHANG) == hook->pid) {
		if (!hook->killed)
			report_status(hooks, &hook->job, status);
		/* A signal may have come from a shutdown, and says nothing about the file. */
		if (WIFEXITED(status))
			clear_mark(hooks, &hook->job);
		return true;
	}
	if (now_ns < deadline_of(hooks, hook))
		return false;
	if (hook->killed)
		return true;
	kill_hook(hooks, hook, now_ns);
	return false;
}

static bool next_may_start(const struct hooks *hooks)
{
	if (hooks->running_count == HOOKS_RUNNING_LIMIT || !waiting_count(hooks))
		return false;

	const struct hook_job *job = (const struct hook_job *)hooks->waiting.data + hooks->started;
	return job->kind != HOOK_FILE || job->recovered || job->sequence < hooks->ready_files;
}

void hooks_poll(struct hooks *hooks, uint64_t now_ns)
{
	for (size_t i = hooks->running_count; i-- > 0;) {
		if (!is_over(hooks, &hooks->running[i], now_ns))
			continue;
		tell_listener(hooks, &hooks->running[i].job);
		hooks->running[i] = hooks->running[--hooks->running_count];
	}
	while (next_may_start(hooks))
		start_next(hooks, now_ns);
}

uint64_t hooks_deadline_ns(const struct hooks *hooks)
{
	uint64_t deadline_ns = TIME_NEVER;

	for (size_t i = 0; i < hooks->running_count; i++)
		deadline_ns = min_u64(deadline_ns, deadline_of(hooks, &hooks->running[i]));
	return deadline_ns;
}

size_t hooks_count(const struct hooks *hooks)
{
	return hooks->running_count + waiting_count(hooks);
}
