/* The store's thread and its queue. */
#include "symbol/store/store.h"

#include "base/container/hash.h"
#include "base/system/file.h"
#include "base/threads/doorbell.h"
#include "base/threads/lock.h"
#include "base/time/clock.h"
#include "symbol/store/items.h"
#include "symbol/store/warnings.h"
#include "task/store_layout.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#define NICENESS 5
#define JOBS_MAX 8192
#define FINISHED_FILES_MAX 1024
#define SPARED_DESCRIPTORS 24 /* for the recording's next file, and for a copy */
#define REAP_NS (250 * NS_PER_MS)
#define LAST_WAIT_NS (500 * NS_PER_MS)

enum job_kind {
	JOB_BINARY,
	JOB_APPEND,
	JOB_NEED,
};

struct job {
	struct list_link in_queue;
	enum job_kind kind;
	bool is_parked;
	uint64_t ended_files; /* when it was queued */
	uint32_t sequence;
	struct sampled_binary binary; /* its descriptor is the job's own */
	uint64_t hash;		      /* of the binary's id */
	size_t size;		      /* of the bytes to append, which follow the name */
	char name[];
};

struct finished_file {
	uint32_t sequence;
	uint64_t stamp;
};

/* The outcome of store_append() or store_need(). */
struct reply {
	bool is_ready;
	int code;
	uint64_t offset;
};

struct store {
	struct buf dir;
	int waker;
	struct thread thread;
	struct doorbell work, replied, ended;
	_Atomic bool stopping; /* set under the lock; atomic for a copy, which reads it without */

	/* The thread's own, once it runs. */
	struct store_bounds bounds;
	struct items items;
	struct store_warnings warnings;

	pthread_mutex_t lock; /* guards the rest; never held during I/O */
	uint64_t run_id;
	struct list jobs;
	struct list parked;	      /* jobs that wait for a file system that hangs */
	struct map64 queued_binaries; /* the newest job for each hash, parked or not */
	uint64_t descriptor_limit;
	bool lacks_descriptors, has_dropped;
	uint64_t ended_files;
	struct buf finished; /* of struct finished_file */
	uint64_t oldest_stamp, collected_stamp;
	struct store_status status;
	bool has_room, has_ended;
	struct reply reply;
};

static void lock(struct store *store)
{
	pthread_mutex_lock(&store->lock);
}

static void unlock(struct store *store)
{
	pthread_mutex_unlock(&store->lock);
}

static bool is_stopping(const struct store *store)
{
	return atomic_load_explicit(&store->stopping, memory_order_relaxed); /* it guards no data */
}

/* With the lock held, which every ringer also holds while it changes what the sleeper looks at. */
static void sleep_on(struct store *store, struct doorbell *bell, uint64_t timeout_ns)
{
	const uint32_t ticket = doorbell_ticket(bell);

	unlock(store);
	doorbell_wait(bell, ticket, timeout_ns);
	lock(store);
}

static void wake_thread(struct store *store)
{
	store->status.is_busy = true;
	doorbell_ring(&store->work);
}

int store_create(struct store **out, const char *dir, const struct notifier *notifier, struct error *err)
{
	const char *home = getenv("HOME");

	if (!dir && (!home || !*home))
		return error_set(err, -ENOENT,
				 "cannot keep binaries: HOME is not set, so their names are lost if they are replaced; "
				 "set it, name a folder with --buildid-dir, or give -N to keep no binaries");

	struct store *store = calloc(1, sizeof(*store));
	if (!store)
		return error_no_memory(err);
	lock_init_inheriting(&store->lock);
	buf_printf(&store->dir, "%s%s", dir ? dir : home, dir ? "" : "/" STORE_DEFAULT_NAME);
	store->items.cache = (struct cache){ buf_text(&store->dir), !dir, -1, -1 };
	store->warnings = (struct store_warnings){ .notifier = *notifier, .dir = store_dir(store), .is_in_home = !dir };
	store->waker = store->dir.failed ? error_no_memory(err) : waker_create(err);
	if (store->waker < 0) {
		store_destroy(store);
		return err->code;
	}
	*out = store;
	return 0;
}

void store_stop(struct store *store)
{
	lock(store);
	atomic_store_explicit(&store->stopping, true, memory_order_relaxed); /* it guards no data */
	doorbell_ring(&store->work);
	doorbell_ring(&store->replied);
	unlock(store);
}

static struct job *take_job(struct store *store)
{
	struct job *job = LIST_MEMBER(store->jobs.first, struct job, in_queue);
	const struct map64_slot *slot = map64_find(&store->queued_binaries, job->hash);

	list_remove(&store->jobs, &job->in_queue);
	if (slot && slot->pointer == job)
		map64_remove(&store->queued_binaries, job->hash);
	return job;
}

static void free_job(struct job *job)
{
	file_close(&job->binary.fd);
	free(job);
}

static void queue_job(struct store *store, struct job *job)
{
	job->ended_files = store->ended_files;
	list_append(&store->jobs, &job->in_queue);
	wake_thread(store);
}

static void unpark_jobs(struct store *store)
{
	while (store->parked.first) {
		struct job *job = LIST_MEMBER(store->parked.first, struct job, in_queue);

		list_remove(&store->parked, &job->in_queue);
		job->is_parked = false;
		queue_job(store, job);
	}
}

/* With the lock held. */
static void drop_jobs(struct store *store)
{
	unpark_jobs(store);
	while (store->jobs.first) {
		struct job *job = take_job(store);

		unlock(store);
		free_job(job);
		lock(store);
	}
}

void store_destroy(struct store *store)
{
	if (!store)
		return;

	const uint64_t deadline_ns = clock_now_ns(CLOCK_MONOTONIC) + LAST_WAIT_NS;
	store_stop(store);
	lock(store);
	while (store->thread.started && !store->has_ended) {
		const uint64_t left_ns = sub_or_zero(deadline_ns, clock_now_ns(CLOCK_MONOTONIC));

		if (!left_ns) {
			pthread_detach(store->thread.handle); /* it goes on using *store */
			unlock(store);
			return;
		}
		sleep_on(store, &store->ended, left_ns);
	}
	drop_jobs(store);
	unlock(store);
	thread_join(&store->thread);
	needs_free(&store->items.needs);
	cache_close(&store->items.cache);
	map64_free(&store->queued_binaries);
	buf_free(&store->finished);
	buf_free(&store->dir);
	file_close(&store->waker);
	pthread_mutex_destroy(&store->lock);
	free(store);
}

static struct job *create_job(enum job_kind kind, const char *name, const void *bytes, size_t size)
{
	const size_t name_bytes = strlen(name) + 1;
	struct job *job = malloc(sizeof(*job) + name_bytes + size);

	if (!job)
		return NULL;
	*job = (struct job){ .kind = kind, .binary.fd = -1, .size = size };
	memcpy(job->name, name, name_bytes);
	if (size)
		memcpy(job->name + name_bytes, bytes, size);
	return job;
}

static void take_descriptor(struct store *store, struct job *job, int fd)
{
	if (fd < 0 || job->binary.fd >= 0)
		return;
	job->binary.fd = store->lacks_descriptors ? -1 : fcntl(fd, F_DUPFD_CLOEXEC, 0);
	store->has_dropped |= job->binary.fd < 0;
	store->lacks_descriptors =
		job->binary.fd < 0 || (uint64_t)job->binary.fd + SPARED_DESCRIPTORS >= store->descriptor_limit;
}

/* One job serves all the files that have sampled a binary while it waited. */
static struct job *job_for(struct store *store, const struct sampled_binary *binary)
{
	const uint64_t hash = hash_bytes(HASH_START, &binary->id.file, sizeof(binary->id.file));
	struct map64_slot *slot = map64_find(&store->queued_binaries, hash);
	struct job *job = slot ? slot->pointer : NULL;

	if (job && job->binary.kind == binary->kind &&
	    memcmp(&job->binary.id.file, &binary->id.file, sizeof(binary->id.file)) == 0)
		return job;
	job = store->jobs.count + store->parked.count < JOBS_MAX ? create_job(JOB_BINARY, binary->path, NULL, 0) : NULL;
	if (!job)
		return NULL;
	job->binary = (struct sampled_binary){ .kind = binary->kind, .id = binary->id, .path = job->name, .fd = -1 };
	job->hash = hash;
	slot = map64_insert(&store->queued_binaries, hash);
	if (slot)
		slot->pointer = job;
	queue_job(store, job);
	return job;
}

static void on_sampled(void *context, const struct sampled_binary *binary, uint32_t sequence)
{
	struct store *store = context;

	lock(store);
	struct job *job = is_stopping(store) ? NULL : job_for(store, binary);
	if (job) {
		job->sequence = sequence > job->sequence ? sequence : job->sequence;
		if (strcmp(job->name, binary->path) == 0)
			job->binary.place = binary->place;
		take_descriptor(store, job, binary->fd);
	}
	store->has_dropped |= !job;
	unlock(store);
}

static void on_run(void *context, uint64_t run_id)
{
	struct store *store = context;

	lock(store);
	store->run_id = run_id;
	unlock(store);
}

static void on_file_end(void *context, uint32_t sequence)
{
	struct store *store = context;

	lock(store);
	store->ended_files = max_u64(store->ended_files, (uint64_t)sequence + 1);
	wake_thread(store);
	unlock(store);
}

struct symbol_listener store_listener(struct store *store)
{
	return (struct symbol_listener){
		.on_run = on_run, .on_sampled = on_sampled, .on_file_end = on_file_end, .context = store
	};
}

static struct reply call(struct store *store, struct job *job)
{
	if (!job)
		return (struct reply){ .code = -ENOMEM };
	lock(store);
	store->reply = (struct reply){ .code = -ECANCELED };
	if (is_stopping(store))
		free(job);
	else
		queue_job(store, job);
	while (!store->reply.is_ready && !is_stopping(store))
		sleep_on(store, &store->replied, TIME_NEVER);

	const struct reply reply = store->reply;
	unlock(store);
	return reply;
}

static bool is_item_name(const char *name)
{
	return *name && *name != '.' && !strchr(name, '/') && strlen(name) <= STORE_NAME_MAX;
}

int store_append(struct store *store, const char *name, const void *bytes, size_t size, uint64_t *offset)
{
	if (!is_item_name(name))
		return -EINVAL;

	const struct reply reply = call(store, create_job(JOB_APPEND, name, bytes, size));
	if (offset && reply.code == 0)
		*offset = reply.offset;
	return reply.code;
}

int store_need(struct store *store, const char *name, uint32_t sequence)
{
	if (!is_item_name(name))
		return -EINVAL;

	struct job *job = create_job(JOB_NEED, name, NULL, 0);
	if (job)
		job->sequence = sequence;
	return call(store, job).code;
}

static void report(struct store *store, int code, const char *what)
{
	if (!is_stopping(store))
		store_warn(&store->warnings, code, what);
}

static bool make_room(void *context, uint64_t bytes)
{
	struct store *store = context;

	lock(store);
	store->status.wanted_bytes = bytes;
	store->has_room = false;
	waker_signal(store->waker);
	while (store->status.wanted_bytes && !is_stopping(store))
		sleep_on(store, &store->work, TIME_NEVER);

	const bool has_room = store->has_room;
	unlock(store);
	return has_room;
}

static struct reply do_job(struct store *store, const struct job *job, uint64_t run_id)
{
	struct reply reply = { .is_ready = true };

	if (job->kind == JOB_BINARY)
		reply.code = items_keep_binary(&store->items, &job->binary, job->sequence);
	else if (job->kind == JOB_NEED)
		reply.code = items_need_jit(&store->items, run_id, job->name, job->sequence);
	else
		reply.code = items_append_jit(&store->items, run_id, job->name, job->name + strlen(job->name) + 1,
					      job->size, (uint32_t)job->ended_files, &reply.offset);
	if (job->kind != JOB_NEED || reply.code != -ENOENT)
		report(store, reply.code, job->kind == JOB_BINARY ? job->name : "a map of JIT code");
	return reply;
}

/* Later samples of the binary join the parked job, so that they leave no further threads stuck. */
static void park_job(struct store *store, struct job *job)
{
	struct map64_slot *slot = map64_insert(&store->queued_binaries, job->hash);
	struct job *newer = slot ? slot->pointer : NULL;

	list_append(&store->parked, &job->in_queue);
	job->is_parked = true;
	if (slot && !newer)
		slot->pointer = job;
	if (!newer || newer->is_parked)
		return;
	list_remove(&store->jobs, &newer->in_queue);
	list_append(&store->parked, &newer->in_queue);
	newer->is_parked = true;
}

/* This and the steps below are called with the lock held, and let go of it while they work. */
static void run_job(struct store *store)
{
	const uint64_t run_id = store->run_id;
	const bool has_dropped = store->has_dropped;
	struct job *job = take_job(store);
	const bool is_awaited = job->kind != JOB_BINARY;

	store->has_dropped = false;
	unlock(store);
	if (has_dropped)
		report(store, -EAGAIN, NULL);

	const struct reply reply = do_job(store, job, run_id);
	const bool is_stuck = !is_awaited && reply.code == -EINPROGRESS && store->items.io.stuck;
	if (!is_stuck) {
		source_io_close(&store->items.io, &job->binary.fd);
		free_job(job);
	}
	lock(store);
	if (is_stuck)
		park_job(store, job);
	store->lacks_descriptors = false;
	if (is_awaited) {
		store->reply = reply;
		doorbell_ring(&store->replied);
	}
}

static void reap(struct store *store)
{
	if (!store->items.io.stuck)
		return;
	unlock(store);

	const bool has_reaped = source_io_reap(&store->items.io);
	lock(store);
	if (has_reaped)
		unpark_jobs(store);
}

static bool end_next_file(struct store *store)
{
	struct finished_file *files = (struct finished_file *)store->finished.data;

	if (!store->finished.size || files->sequence >= store->status.files)
		return false;

	const struct finished_file file = *files;
	memmove(files, files + 1, store->finished.size - sizeof(file));
	buf_truncate(&store->finished, store->finished.size - sizeof(file));
	unlock(store);
	needs_end_file(&store->items.needs, file.sequence, file.stamp);
	lock(store);
	store->collected_stamp = 0;
	return true;
}

static void drop_unneeded(struct store *store, uint64_t oldest_stamp)
{
	struct needs *needs = &store->items.needs;
	const uint64_t share_bytes = store->bounds.share_bytes;

	/* An earlier run may have had a higher cap. */
	for (struct need *need; !is_stopping(store) && (need = needs_oldest(needs)) &&
				(need->stamp < oldest_stamp || (share_bytes && needs->bytes > share_bytes));) {
		if (need->stamp >= oldest_stamp)
			report(store, -ENOBUFS, "part of what earlier runs need");
		needs_drop(needs, need);
	}
}

/* A job that waits may be for a binary that is gone, and that only the entry about to be deleted still has. */
static bool collect(struct store *store)
{
	const uint64_t oldest_stamp = store->oldest_stamp;

	if (store->collected_stamp == oldest_stamp || store->jobs.first)
		return false;
	store->collected_stamp = oldest_stamp;
	unlock(store);
	drop_unneeded(store, oldest_stamp);
	lock(store);
	return true;
}

static void update_status(struct store *store)
{
	const uint64_t files = store->jobs.first ? LIST_MEMBER(store->jobs.first, struct job, in_queue)->ended_files
						 : store->ended_files;

	if (files != store->status.files)
		waker_signal(store->waker);
	store->status.files = files;
	store->status.bytes = store->items.needs.bytes;
}

static void load_earlier_needs(struct store *store)
{
	int rc = cache_open(&store->items.cache);

	if (rc == 0)
		rc = needs_load(&store->items.needs);
	report(store, rc, NULL);
}

static void run_store(void *argument)
{
	struct store *store = argument;

	if (store->bounds.all_runs)
		load_earlier_needs(store);
	lock(store);
	for (; !is_stopping(store); reap(store)) {
		update_status(store);
		if (end_next_file(store) || collect(store))
			continue;
		if (store->jobs.first) {
			run_job(store);
			continue;
		}
		if (store->status.is_busy)
			waker_signal(store->waker);
		store->status.is_busy = false;
		sleep_on(store, &store->work, store->items.io.stuck ? REAP_NS : TIME_NEVER);
	}
	drop_jobs(store);
	unlock(store);
	source_io_free(&store->items.io);
	lock(store);
	store->has_ended = true;
	doorbell_ring(&store->ended);
	unlock(store);
}

int store_start(struct store *store, const struct store_bounds *bounds, struct error *err)
{
	struct items *items = &store->items;
	struct rlimit limit = { 0 };

	if (bounds) {
		store->bounds = *bounds;
		needs_init(&items->needs, &items->cache, bounds->series_id, bounds->newest_stamp);
	}
	items->is_bounded = bounds != NULL;
	items->share_bytes = store->warnings.share_bytes = store->bounds.share_bytes;
	items->make_room = make_room;
	items->context = store;
	items->io = (struct source_io){ .priority.boost = -NICENESS, .stopping = &store->stopping };
	getrlimit(RLIMIT_NOFILE, &limit);
	lock(store);
	store->descriptor_limit = limit.rlim_cur;
	store->status.is_busy |= store->bounds.all_runs;
	unlock(store);

	const int rc = thread_start(&store->thread, "fastrec-store", items->io.priority, run_store, store, err);
	if (rc < 0)
		store_stop(store);
	return rc;
}

int store_fd(const struct store *store)
{
	return store->waker;
}

struct store_status store_poll(struct store *store)
{
	waker_clear(store->waker);
	lock(store);
	const struct store_status status = store->status;
	unlock(store);
	return status;
}

void store_answer(struct store *store, bool has_room)
{
	lock(store);
	store->has_room = has_room;
	store->status.bytes += has_room ? store->status.wanted_bytes : 0;
	store->status.wanted_bytes = 0;
	doorbell_ring(&store->work);
	unlock(store);
}

void store_add_file(struct store *store, uint32_t sequence, uint64_t stamp)
{
	const struct finished_file file = { sequence, stamp };

	if (!store->items.is_bounded)
		return;
	lock(store);
	/* The needs of a file that is left out pass to the next one. */
	if (store->finished.size == FINISHED_FILES_MAX * sizeof(file))
		buf_truncate(&store->finished, store->finished.size - sizeof(file));
	buf_append(&store->finished, &file, sizeof(file));
	store->finished.failed = false;
	wake_thread(store);
	unlock(store);
}

void store_set_oldest_file(struct store *store, uint64_t stamp)
{
	lock(store);
	if (stamp != store->oldest_stamp)
		wake_thread(store);
	store->oldest_stamp = stamp;
	unlock(store);
}

uint64_t store_cpu_ns(const struct store *store)
{
	clockid_t clock;

	return pthread_getcpuclockid(store->thread.handle, &clock) == 0 ? clock_now_ns(clock) : 0;
}

const char *store_dir(const struct store *store)
{
	return buf_text(&store->dir);
}
