#include "fastrec/process/hooks.h"

#include "base/clock.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/wait.h>
#include <unistd.h>

#define DEFAULT_TIMEOUT_NS (600 * NS_PER_S)
#define DEFAULT_CLOSING_NS (10 * NS_PER_S)
#define DYING_NS (2 * NS_PER_S) /* how long to wait for a killed hook, which may be stuck on a dead disk */
#define EXIT_NOT_RUN 127
#define PREFIX "FASTREC_"

struct hook_job {
	const char *command;
	struct buf title;     /* for messages */
	struct buf variables; /* NAME=value, each with its NUL */
	bool for_file;
	uint32_t sequence;
	pid_t pid;
	uint64_t deadline_ns;
	bool killed;
};

static struct hook_job *jobs(const struct hooks *hooks)
{
	return (struct hook_job *)hooks->jobs.data;
}

static size_t job_count(const struct hooks *hooks)
{
	return hooks->jobs.size / sizeof(struct hook_job);
}

static void free_job(struct hook_job *job)
{
	buf_free(&job->title);
	buf_free(&job->variables);
}

static void remove_job(struct hooks *hooks, size_t index)
{
	struct hook_job *job = &jobs(hooks)[index];

	free_job(job);
	memmove(job, job + 1, (job_count(hooks) - index - 1) * sizeof(*job));
	buf_truncate(&hooks->jobs, hooks->jobs.size - sizeof(*job));
	if (index < hooks->running)
		hooks->running--;
}

static void report(struct hooks *hooks, const struct hook_job *job, const char *what, const char *detail)
{
	hooks->failures++;
	notify(&hooks->options->recorder.notifier, NOTE_WARNING, "%s %s%s", buf_text(&job->title), what, detail);
}

void hooks_init(struct hooks *hooks, const struct options *options, const struct child_state *child_state)
{
	*hooks = (struct hooks){ .options = options, .child_state = child_state, .closing_ns = TIME_NEVER };
}

void hooks_free(struct hooks *hooks)
{
	for (size_t i = 0; i < job_count(hooks); i++)
		free_job(&jobs(hooks)[i]);
	buf_free(&hooks->jobs);
}

static void add_text(struct hook_job *job, const char *name, const char *value)
{
	buf_printf(&job->variables, PREFIX "%s=%s%c", name, value, '\0');
}

static void add_number(struct hook_job *job, const char *name, uint64_t value)
{
	buf_printf(&job->variables, PREFIX "%s=%" PRIu64 "%c", name, value, '\0');
}

static void add_counts(struct hook_job *job, const struct record_counts *counts, uint64_t bytes)
{
	add_number(job, "BYTES", bytes);
	add_number(job, "SAMPLES", counts->samples);
	add_number(job, "LOST", counts->lost_samples);
	add_number(job, "LOST_TRACKING", counts->lost_tracking);
	add_number(job, "LATE", counts->late);
	add_number(job, "THROTTLED", counts->throttled);
}

static struct hook_job new_job(const struct hooks *hooks, const char *moment, const char *command)
{
	struct hook_job job = { .command = command };

	buf_printf(&job.title, "the --on-%s hook", moment);
	add_text(&job, "HOOK", moment);
	add_number(&job, "PID", (uint64_t)getpid());
	add_text(&job, "OUTPUT", hooks->options->recorder.output.path);
	return job;
}

static void queue(struct hooks *hooks, struct hook_job *job)
{
	if (job_count(hooks) - hooks->running >= HOOKS_WAITING_LIMIT) {
		report(hooks, job, "was not run, as too many wait already", "; make it faster, or rotate less often");
		free_job(job);
		return;
	}
	if (!job->variables.failed)
		buf_append(&hooks->jobs, job, sizeof(*job));
	if (job->variables.failed || hooks->jobs.failed) {
		report(hooks, job, "was not run: ", strerror(ENOMEM));
		free_job(job);
		hooks->jobs.failed = false; /* the queue is intact, and the next hook may fare better */
	}
}

void hooks_on_start(struct hooks *hooks)
{
	if (!hooks->options->hooks.on_start)
		return;

	struct hook_job job = new_job(hooks, "start", hooks->options->hooks.on_start);
	queue(hooks, &job);
}

void hooks_on_file(struct hooks *hooks, const struct file_report *file)
{
	if (!hooks->options->hooks.on_file)
		return;

	struct hook_job job = new_job(hooks, "file", hooks->options->hooks.on_file);
	job.for_file = true;
	job.sequence = file->note.sequence;
	buf_printf(&job.title, " for %s", file->path);
	add_text(&job, "FILE", file->path);
	add_number(&job, "SEQUENCE", file->note.sequence);
	add_counts(&job, &file->note.counts, file->bytes);
	queue(hooks, &job);
}

void hooks_on_end(struct hooks *hooks, const struct run_stats *stats, const char *last_path, int exit_status)
{
	if (!hooks->options->hooks.on_end)
		return;

	struct hook_job job = new_job(hooks, "end", hooks->options->hooks.on_end);
	add_text(&job, "FILE", last_path);
	add_number(&job, "FILES", stats->files);
	add_number(&job, "STATUS", (uint64_t)exit_status);
	add_counts(&job, &stats->counts, stats->bytes);
	queue(hooks, &job);
}

void hooks_begin_closing(struct hooks *hooks, uint64_t now_ns)
{
	const uint64_t timeout_ns = hooks->options->hooks.timeout_ns;

	hooks->closing_ns = now_ns + (timeout_ns ? timeout_ns : DEFAULT_CLOSING_NS);
}

void hooks_give_up(struct hooks *hooks)
{
	hooks->closing_ns = 0;
}

static bool job_sets(const struct hook_job *job, const char *variable)
{
	const size_t name_length = strcspn(variable, "=") + 1;
	const char *text = buf_text(&job->variables);

	for (const char *at = text; at < text + job->variables.size; at += strlen(at) + 1)
		if (strncmp(at, variable, name_length) == 0)
			return true;
	return false;
}

/* Fills out with pointers: the job's variables, the rest of our environment, and NULL. */
static void build_environment(const struct hook_job *job, struct buf *out)
{
	const char *text = buf_text(&job->variables);

	for (const char *at = text; at < text + job->variables.size; at += strlen(at) + 1)
		buf_append(out, &at, sizeof(at));
	for (char **variable = environ; *variable; variable++)
		if (!job_sets(job, *variable))
			buf_append(out, variable, sizeof(*variable));
	buf_extend(out, sizeof(char *));
}

_Noreturn static void become_hook(const struct hooks *hooks, const char *command, char *const *environment)
{
	setpgid(0, 0);
	close(STDIN_FILENO);
	if (open("/dev/null", O_RDONLY) != STDIN_FILENO)
		_exit(EXIT_NOT_RUN);
	child_state_restore(hooks->child_state, hooks->options->uses_stdout);
	execle("/bin/sh", "sh", "-c", command, (char *)NULL, environment);
	_exit(EXIT_NOT_RUN);
}

/*
 * fork() would write-protect every lane, and make the readers fault on each page again; posix_spawn() cannot put
 * limits back. No signal has a handler here, and the child makes only system calls, so vfork() is safe.
 */
static pid_t spawn(const struct hooks *hooks, const char *command, char *const *environment)
{
	const pid_t pid = vfork(); /* NOLINT(clang-analyzer-security.insecureAPI.vfork,bugprone-unsafe-functions) */

	if (pid == 0)
		become_hook(hooks, command, environment); /* NOLINT(clang-analyzer-unix.Vfork) */
	return pid < 0 ? -errno : pid;
}

/* Starts the first job that waits, or reports and drops it. */
static void start_next(struct hooks *hooks, uint64_t now_ns)
{
	const uint64_t timeout_ns = hooks->options->hooks.timeout_ns;
	struct hook_job *job = &jobs(hooks)[hooks->running];
	struct buf environment = { 0 };

	if (now_ns >= hooks->closing_ns) {
		report(hooks, job, "was not run, as the time for hooks was up", "; raise --hook-timeout");
		remove_job(hooks, hooks->running);
		return;
	}
	build_environment(job, &environment);
	job->pid = environment.failed ? -ENOMEM : spawn(hooks, job->command, (char *const *)environment.data);
	job->deadline_ns = now_ns + (timeout_ns ? timeout_ns : DEFAULT_TIMEOUT_NS);
	buf_free(&environment);
	if (job->pid > 0) {
		hooks->running++;
		return;
	}
	report(hooks, job, "could not be started: ", strerror(-job->pid));
	remove_job(hooks, hooks->running);
}

static void report_status(struct hooks *hooks, const struct hook_job *job, int status)
{
	struct buf detail = { 0 };

	if (WIFSIGNALED(status)) {
		buf_printf(&detail, "%d (%s)", WTERMSIG(status), strsignal(WTERMSIG(status)));
		report(hooks, job, "was killed by signal ", buf_text(&detail));
	} else if (WEXITSTATUS(status) != 0) {
		buf_printf(&detail, "%d", WEXITSTATUS(status));
		report(hooks, job, "failed with status ", buf_text(&detail));
	}
	buf_free(&detail);
}

static uint64_t job_deadline_ns(const struct hooks *hooks, const struct hook_job *job)
{
	return job->killed ? job->deadline_ns : min_u64(job->deadline_ns, hooks->closing_ns);
}

/* Returns whether a running job is over. */
static bool check_job(struct hooks *hooks, struct hook_job *job, uint64_t now_ns)
{
	int status = 0;

	if (waitpid(job->pid, &status, WNOHANG) == job->pid) {
		if (!job->killed)
			report_status(hooks, job, status);
		return true;
	}
	if (now_ns < job_deadline_ns(hooks, job))
		return false;
	if (job->killed)
		return true;
	kill(-job->pid, SIGKILL);
	job->killed = true;
	job->deadline_ns = now_ns + DYING_NS;
	report(hooks, job, "timed out and was killed", "; make it faster, or raise --hook-timeout");
	return false;
}

bool hooks_poll(struct hooks *hooks, uint64_t now_ns)
{
	const size_t count_before = job_count(hooks);

	for (size_t i = hooks->running; i-- > 0;)
		if (check_job(hooks, &jobs(hooks)[i], now_ns))
			remove_job(hooks, i);
	while (hooks->running < min_u64(job_count(hooks), HOOKS_RUNNING_LIMIT))
		start_next(hooks, now_ns);
	return job_count(hooks) < count_before;
}

uint64_t hooks_deadline_ns(const struct hooks *hooks)
{
	uint64_t deadline_ns = TIME_NEVER;

	for (size_t i = 0; i < hooks->running; i++)
		deadline_ns = min_u64(deadline_ns, job_deadline_ns(hooks, &jobs(hooks)[i]));
	return deadline_ns;
}

bool hooks_idle(const struct hooks *hooks)
{
	return job_count(hooks) == 0;
}

bool hooks_need_file(const struct hooks *hooks, uint32_t sequence)
{
	for (size_t i = 0; i < job_count(hooks); i++)
		if (jobs(hooks)[i].for_file && jobs(hooks)[i].sequence == sequence)
			return true;
	return false;
}
