#include "core/housekeeping/scan_job.h"

#include "base/container/map64.h"

#include <errno.h>
#include <stdlib.h>

#define MAX_THREADS 16
#define MAX_ROUNDS 4
#define STUCK_NS (500 * NS_PER_MS)
#define FAREWELL_NS (100 * NS_PER_MS)
#define HAND_IN_BYTES (256 * KIB)
#define MACHINE 0 /* in place of a pid: all that is not about one process */

struct scan_thread {
	struct scan_job *job;
	struct thread thread;
	struct buf pids, records;
	struct map64 members; /* of the scope's cgroups */
	bool repairing, wants_kernel;
	bool busy;    /* under the lock: it may still use the job */
	uint32_t pid; /* under the lock: the last that it began to read */
};

struct scan_job {
	struct scan_job_config config;
	struct doorbell room_bell, exit_bell;

	pthread_mutex_t lock;	    /* guards the rest; never held while reading */
	struct scan_thread *leader; /* the thread that goes on; NULL between scans */
	struct buf seed, records;
	struct map64 begun; /* the pids of this scan */
	uint64_t reading_ns, moved_ns;
	bool repairing, cancelled;
	bool knows_kernel, knows_targets; /* some scan has had all of them */
	int shortage;
	struct scan_thread threads[MAX_THREADS];
};

int scan_job_create(struct scan_job **out, const struct scan_job_config *config)
{
	*out = calloc(1, sizeof(**out));
	if (!*out)
		return -ENOMEM;
	(*out)->config = *config;
	pthread_mutex_init(&(*out)->lock, NULL);

	/* A copy, for a thread that is left behind. */
	struct buf *cgroups = &(*out)->config.scope.cgroups;
	*cgroups = (struct buf){ 0 };
	if (config->scope.cgroups.size)
		buf_append(cgroups, config->scope.cgroups.data, config->scope.cgroups.size);
	return cgroups->failed ? -ENOMEM : 0;
}

/* With the lock held: sleeps without it. */
static void sleep_unlocked(struct scan_job *job, struct doorbell *bell, uint64_t most_ns)
{
	const uint32_t ticket = doorbell_ticket(bell);

	pthread_mutex_unlock(&job->lock);
	doorbell_wait(bell, ticket, most_ns);
	pthread_mutex_lock(&job->lock);
}

static bool is_any_busy(const struct scan_job *job)
{
	for (size_t i = 0; i < MAX_THREADS; i++)
		if (job->threads[i].busy)
			return true;
	return false;
}

void scan_job_destroy(struct scan_job *job)
{
	if (!job)
		return;

	const uint64_t until_ns = clock_now_ns(CLOCK_MONOTONIC) + FAREWELL_NS;
	pthread_mutex_lock(&job->lock);
	job->cancelled = true;
	job->leader = NULL;
	doorbell_ring(&job->room_bell);
	for (uint64_t now_ns; is_any_busy(job) && (now_ns = clock_now_ns(CLOCK_MONOTONIC)) < until_ns;)
		sleep_unlocked(job, &job->exit_bell, until_ns - now_ns);
	const bool is_stuck = is_any_busy(job);
	pthread_mutex_unlock(&job->lock);
	if (is_stuck)
		return;
	for (size_t i = 0; i < MAX_THREADS; i++)
		thread_join(&job->threads[i].thread);
	buf_free(&job->config.scope.cgroups);
	buf_free(&job->seed);
	buf_free(&job->records);
	map64_free(&job->begun);
	pthread_mutex_destroy(&job->lock);
	free(job);
}

static int collect(void *context, const struct perf_event_header *record)
{
	struct scan_thread *self = context;

	/* The kernel's own text and modules are never lost, and perf would load their symbols afresh. */
	if (self->wants_kernel || record->type != PERF_RECORD_MMAP)
		buf_append(&self->records, record, record->size);
	return self->records.failed ? -ENOMEM : 0;
}

/* Returns whether the thread is to read it, and then the time to stamp it with. */
static bool begin_read(struct scan_thread *self, uint32_t pid, uint64_t *time_ns)
{
	struct scan_job *job = self->job;

	pthread_mutex_lock(&job->lock);
	while (job->leader == self && job->records.size >= 2 * HAND_IN_BYTES)
		sleep_unlocked(job, &job->room_bell, TIME_NEVER);

	const bool is_due = job->leader == self && !map64_find(&job->begun, pid);
	const bool reads = is_due && map64_insert(&job->begun, pid);
	if (reads) {
		self->pid = pid;
		*time_ns = job->reading_ns = job->moved_ns = record_clock_now(job->config.clock);
	} else if (is_due) {
		job->shortage = -ENOMEM;
	}
	pthread_mutex_unlock(&job->lock);
	return reads;
}

/* Also takes the result of a listing, which has no records. A scan goes on without what it had no descriptor for. */
static void hand_in(struct scan_thread *self, int rc)
{
	struct scan_job *job = self->job;

	pthread_mutex_lock(&job->lock);
	if (rc != -ENOMEM)
		buf_append(&job->records, self->records.data, self->records.size);
	if (job->shortage != -ENOMEM)
		job->shortage = job->records.failed ? -ENOMEM : resource_error_or(rc, job->shortage);
	job->records.failed = false;
	if (job->records.size >= HAND_IN_BYTES && !job->cancelled)
		doorbell_ring(job->config.bell);
	pthread_mutex_unlock(&job->lock);
	buf_truncate(&self->records, 0);
	self->records.failed = false;
}

/* The kernel, and in a repair the known processes whose EXIT was lost. */
static int scan_machine(struct scan_thread *self, const struct record_sink *sink)
{
	const struct scan_job_config *config = &self->job->config;
	const bool warns = config->scope.samples_kernel && self->wants_kernel;
	const int rc = scan_kernel(&config->scope.options, sink, warns ? &config->notifier : NULL);
	const bool reports_gone = rc != -ENOMEM && self->repairing && config->scope.options.tasks;
	const int gone_rc = reports_gone ? scan_report_gone(&self->pids, sink) : 0;

	pthread_mutex_lock(&self->job->lock);
	self->job->knows_kernel |= rc == 0 && gone_rc == 0;
	pthread_mutex_unlock(&self->job->lock);
	return gone_rc ? gone_rc : rc;
}

/* Returns whether it was new to this scan. */
static bool scan_one(struct scan_thread *self, uint32_t pid)
{
	const struct scan_job_config *config = &self->job->config;
	struct record_sink sink = { .take = collect, .context = self, .sample_type = config->sample_type };
	struct scan_options options = config->scope.options;

	options.maps &= self->repairing || !config->scope.held;
	options.members = config->scope.cgroups.size ? &self->members : NULL;
	if (!begin_read(self, pid, &sink.trailer.time_ns))
		return false;
	hand_in(self, pid == MACHINE ? scan_machine(self, &sink) : scan_process(pid, &options, &sink));
	return true;
}

/* A child born after the listing, but before its parent was read, has inherited nothing. So list until none is new. */
static void scan_processes(struct scan_thread *self)
{
	const struct scan_scope *scope = &self->job->config.scope;
	const uint32_t rounds = scope->held && !self->repairing ? 1 : MAX_ROUNDS;
	bool found_new = true;

	for (uint32_t round = 0; round < rounds && found_new; round++) {
		if (scope->whole_system) {
			buf_truncate(&self->pids, 0);
			hand_in(self, scan_list_processes(&self->pids));
		} else if (round > 0 || self->repairing) {
			hand_in(self, scan_add_descendants(&self->pids));
		}
		found_new = round == 0 && !scope->whole_system; /* its descendants are yet to be listed */
		for (size_t at = 0; at < self->pids.size; at += sizeof(uint32_t))
			found_new |= scan_one(self, load_u32(self->pids.data + at));
	}
}

static void list_members(struct scan_thread *self)
{
	const struct buf *cgroups = &self->job->config.scope.cgroups;

	for (size_t at = 0, number = 0; at < cgroups->size; at += strlen(buf_text(cgroups) + at) + 1)
		hand_in(self, scan_list_cgroup_threads(buf_text(cgroups) + at, number++, &self->members));
}

static void run_scan(void *argument)
{
	struct scan_thread *self = argument;
	struct scan_job *job = self->job;
	const struct scan_options *options = &job->config.scope.options;

	scan_one(self, MACHINE);
	list_members(self);
	if (options->tasks || options->maps || options->states)
		scan_processes(self);
	map64_free(&self->members);
	buf_free(&self->pids);
	buf_free(&self->records);

	pthread_mutex_lock(&job->lock);
	if (job->leader == self) {
		job->leader = NULL;
		job->knows_targets |= !job->shortage;
	}
	self->busy = false;
	doorbell_ring(job->cancelled ? &job->exit_bell : job->config.bell);
	pthread_mutex_unlock(&job->lock);
}

/* With the lock held. On a failure the scan has ended. */
static int start_leader(struct scan_job *job, uint64_t now_ns, struct error *err)
{
	struct scan_thread *next = job->threads;

	job->leader = NULL;
	while (next < job->threads + MAX_THREADS && next->busy)
		next++;
	if (next == job->threads + MAX_THREADS)
		return error_set(err, -EAGAIN, "%d processes keep /proc from being read; end them", MAX_THREADS);
	thread_join(&next->thread);
	*next = (struct scan_thread){ .job = job, .repairing = job->repairing, .wants_kernel = !job->knows_kernel };
	buf_append(&next->pids, job->seed.data, job->seed.size);

	const int rc = next->pids.failed || job->seed.failed
			       ? error_no_memory(err)
			       : thread_start(&next->thread, "fastrec-scan", (struct thread_priority){ 0 }, run_scan,
					      next, err);
	if (rc < 0) {
		buf_free(&next->pids);
		return rc;
	}
	next->busy = true;
	job->leader = next;
	job->moved_ns = now_ns;
	return 0;
}

int scan_job_start(struct scan_job *job, const struct buf *known, struct error *err)
{
	const struct scan_scope *scope = &job->config.scope;

	pthread_mutex_lock(&job->lock);
	job->repairing = known;
	job->shortage = 0;
	buf_free(&job->seed);
	if (known)
		buf_append(&job->seed, known->data, known->size);
	/* The task table lacks a target that could not be read. */
	if (!job->knows_targets)
		buf_append(&job->seed, scope->pids, scope->pid_count * sizeof(*scope->pids));
	map64_free(&job->begun);
	for (size_t i = 0; i < MAX_THREADS; i++)
		if (job->threads[i].busy && !map64_insert(&job->begun, job->threads[i].pid))
			job->seed.failed = true;

	const int rc = start_leader(job, record_clock_now(job->config.clock), err);
	pthread_mutex_unlock(&job->lock);
	return rc;
}

struct scan_progress scan_job_take(struct scan_job *job, struct buf *records, uint64_t now_ns)
{
	struct error err;

	pthread_mutex_lock(&job->lock);
	/* A thread that waits for room is not stuck. */
	if (job->records.size >= 2 * HAND_IN_BYTES)
		job->moved_ns = now_ns;
	if (job->leader && now_ns >= job->moved_ns + STUCK_NS && start_leader(job, now_ns, &err) < 0)
		job->shortage = err.code;

	const struct scan_progress progress = { .running = job->leader,
						.shortage = job->shortage,
						.complete_ns = job->reading_ns,
						.again_ns = job->leader ? job->moved_ns + STUCK_NS : TIME_NEVER };
	*records = job->records;
	job->records = (struct buf){ 0 };
	pthread_mutex_unlock(&job->lock);
	doorbell_ring(&job->room_bell);
	return progress;
}
