#include "core/target/attach.h"

#include "base/container/map64.h"
#include "base/text/units.h"
#include "task/scan.h"

#include <errno.h>
#include <signal.h>
#include <unistd.h>

/*
 * A process that never stops making threads never gives a listing with nothing new in it. But once the threads that
 * make them are attached, every new one inherits, and each round leaves fewer that could have slipped through.
 */
#define MAX_ROUNDS 16
#define ROUNDS_PER_PAUSE 5

/* Longer than a clone takes: a thread that copied its parent's events just before ours came is then listed. */
#define BIRTH_NS (2 * NS_PER_MS)

struct attacher {
	struct attachment *result;
	struct event_fds *fds;
	const struct target_settings *target;
	bool delayed;
	struct map64 tids, pids; /* already met */
	uint32_t round;
	size_t found; /* new threads in this round */
	size_t attached, gone, refused;
	struct error refusal;
	struct error *err;
};

void attachment_free(struct attachment *attachment)
{
	buf_free(&attachment->tids);
	buf_free(&attachment->pids);
	buf_free(&attachment->suspects);
}

/* Returns 1 if the key is new, 0 if not, or -ENOMEM. */
static int meet(struct map64 *met, uint32_t key)
{
	if (map64_find(met, key))
		return 0;
	return map64_insert(met, key) ? 1 : -ENOMEM;
}

static int note_attached(struct attacher *attacher, uint32_t pid, uint32_t tid)
{
	struct attachment *result = attacher->result;
	const int new_process = meet(&attacher->pids, pid);

	attacher->attached++;
	buf_append_u32(&result->tids, tid);
	if (new_process > 0)
		buf_append_u32(&result->pids, pid);
	if (attacher->round > 0)
		buf_append_u32(&result->suspects, tid);
	if (new_process < 0 || result->tids.failed || result->pids.failed || result->suspects.failed)
		return error_no_memory(attacher->err);
	return 0;
}

/* With `optional`, a thread that may not be watched is passed over. */
static int attach_thread(struct attacher *attacher, uint32_t pid, uint32_t tid, bool optional)
{
	int rc = meet(&attacher->tids, tid);

	if (rc <= 0)
		return rc < 0 ? error_no_memory(attacher->err) : 0;
	attacher->found++;
	rc = event_fds_open_task(attacher->fds, pid, tid, attacher->err);
	if (rc == -ESRCH) {
		attacher->gone++;
		return 0;
	}
	if (optional && (rc == -EACCES || rc == -EPERM)) {
		attacher->refused++;
		attacher->refusal = *attacher->err;
		return 0;
	}
	return rc < 0 ? rc : note_attached(attacher, pid, tid);
}

struct listed_thread {
	uint32_t pid, tid;
	bool optional;
};

static int no_such_task(const char *noun, uint32_t id, struct error *err)
{
	if ((pid_t)id > 0 && (kill((pid_t)id, 0) == 0 || errno == EPERM))
		return error_set(
			err, -EIO,
			"%s %u exists, but /proc does not show it; mount /proc without hidepid, or record as root",
			noun, id);
	return error_set_kind(err, ERROR_NO_TASK, -ESRCH, "there is no %s %u; look it up with ps", noun, id);
}

static int list_process(uint32_t pid, bool optional, struct buf *threads)
{
	struct buf tids = { 0 };
	const int rc = scan_list_threads(pid, &tids);

	for (size_t at = 0; at < tids.size; at += sizeof(uint32_t))
		buf_append(threads, &(struct listed_thread){ pid, load_u32(tids.data + at), optional },
			   sizeof(struct listed_thread));
	buf_free(&tids);
	return rc;
}

static int list_user(uid_t uid, struct buf *threads)
{
	struct buf pids = { 0 };
	int rc = scan_list_user_processes(uid, &pids);

	for (size_t at = 0; at < pids.size && !is_resource_error(rc); at += sizeof(uint32_t))
		if (load_u32(pids.data + at) != (uint32_t)getpid())
			rc = list_process(load_u32(pids.data + at), true, threads);
	buf_free(&pids);
	return rc;
}

static int list_targets(const struct attacher *attacher, struct buf *threads)
{
	const struct target_settings *target = attacher->target;
	int rc = 0;

	for (size_t i = 0; i < target->pid_count && !is_resource_error(rc); i++) {
		uint32_t pid;

		rc = scan_process_of(target->pids[i], &pid);
		if (rc == 0)
			rc = list_process(pid, false, threads);
		if (rc == -ESRCH && attacher->round == 0)
			return no_such_task("process", target->pids[i], attacher->err);
	}
	for (size_t i = 0; i < target->tid_count && attacher->round == 0 && !is_resource_error(rc); i++) {
		struct listed_thread thread = { .tid = target->tids[i] };

		rc = scan_process_of(thread.tid, &thread.pid);
		if (rc == -ESRCH)
			return no_such_task("thread", thread.tid, attacher->err);
		buf_append(threads, &thread, sizeof(thread));
	}
	if (target->has_uid && !is_resource_error(rc))
		rc = list_user(target->uid, threads);
	if (is_resource_error(rc))
		return resource_error_set(attacher->err, rc, "the target's threads in /proc");
	return threads->failed ? error_no_memory(attacher->err) : 0;
}

static int run_round(struct attacher *attacher)
{
	struct buf list = { 0 };
	int rc = list_targets(attacher, &list);
	const struct listed_thread *threads = (const void *)list.data;
	const size_t count = list.size / sizeof(*threads);
	size_t unmet = 0;

	for (size_t i = 0; i < count; i++)
		unmet += !map64_find(&attacher->tids, threads[i].tid);
	if (rc == 0)
		rc = event_fds_make_room(attacher->fds, attacher->attached + unmet,
					 attacher->target->pid_count + attacher->target->tid_count, !attacher->delayed,
					 attacher->err);
	attacher->found = 0;
	/* The newest first: where each thread makes the next, it is the one that must be caught. */
	for (size_t i = count; i-- > 0 && rc == 0;)
		rc = attach_thread(attacher, threads[i].pid, threads[i].tid, threads[i].optional);
	buf_free(&list);
	return rc;
}

static int run_rounds(struct attacher *attacher)
{
	const struct timespec birth = timespec_from_ns(BIRTH_NS);

	for (bool paused = false; attacher->round < MAX_ROUNDS; attacher->round++) {
		if (run_round(attacher) < 0)
			return attacher->err->code;
		if (!attacher->found && paused)
			break;
		paused = !attacher->found || attacher->round % ROUNDS_PER_PAUSE == 0;
		if (paused)
			nanosleep(&birth, NULL);
	}
	return 0;
}

static int conclude(const struct attacher *attacher, const struct notifier *notifier)
{
	if (!attacher->attached && attacher->refused) {
		*attacher->err = attacher->refusal;
		return attacher->err->code;
	}
	if (!attacher->attached && attacher->target->has_uid && geteuid() && geteuid() != attacher->target->uid)
		return error_set_kind(
			attacher->err, ERROR_NO_TASK, -ESRCH,
			"/proc shows no process of user %u; start one first, or record as root if hidepid hides them",
			(uint32_t)attacher->target->uid);
	if (!attacher->attached && attacher->target->has_uid)
		return error_set_kind(attacher->err, ERROR_NO_TASK, -ESRCH,
				      "user %u has no process to record; start one first",
				      (uint32_t)attacher->target->uid);
	if (!attacher->attached)
		return error_set_kind(attacher->err, ERROR_NO_TASK, -ESRCH,
				      "the target has exited; name one that is running, or launch it after --");
	if (attacher->gone)
		notify(notifier, NOTE_WARNING, "skipped %zu thread%s that exited while attaching", attacher->gone,
		       plural(attacher->gone));
	if (attacher->refused)
		notify(notifier, NOTE_WARNING, "skipped %zu thread%s that may not be watched: %s", attacher->refused,
		       plural(attacher->refused), attacher->refusal.text);
	return 0;
}

static void set_leaders_disabled(struct event_list *events, bool delayed, bool disabled)
{
	for (size_t i = 0; i < events->count; i++) {
		struct event *event = &events->events[i];

		if (event->leader == i && !event->cpu_wide && !(delayed && event->role == EVENT_SAMPLING))
			event->attr.disabled = disabled;
	}
}

int attach(struct attachment *out, struct event_fds *fds, struct event_list *events,
	   const struct target_settings *target, bool delayed, const struct notifier *notifier, struct error *err)
{
	struct attacher attacher = { .result = out, .fds = fds, .target = target, .delayed = delayed, .err = err };

	if (!scan_proc_is_ours())
		return error_set(
			err, -EXDEV,
			"/proc belongs to another pid namespace, so its threads cannot be listed; mount a fresh /proc");
	set_leaders_disabled(events, delayed, false);

	const int rc = run_rounds(&attacher);
	set_leaders_disabled(events, delayed, true);
	map64_free(&attacher.tids);
	map64_free(&attacher.pids);
	return rc < 0 ? rc : conclude(&attacher, notifier);
}
