#include "base/container/hash.h"
#include "base/threads/lock.h"
#include "symbol/live/registry.h"
#include "task/map_description.h"
#include "task/task_records.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#define LINGER_NS (2 * NS_PER_S) /* more than the stream lags behind the early records */
#define LAGGING_IDLE_MAX 256
#define VERSIONS_SEARCHED 64
#define IDLE_MAX 4096
#define DESCRIPTORS_MAX 16384
#define READING_WAIT_NS (250 * NS_PER_MS)
#define QUEUE_WAIT_NS (5 * NS_PER_S)
#define RULES_RETRY_NS (100 * NS_PER_MS)

int binaries_create(struct binaries **out, const struct binaries_config *config, struct error *err)
{
	struct binaries *binaries = calloc(1, sizeof(*binaries));
	struct rlimit limit = { 0 };

	if (!binaries)
		return error_no_memory(err);
	getrlimit(RLIMIT_NOFILE, &limit);
	binaries->config = *config;
	snprintf(binaries->store_dir, sizeof(binaries->store_dir), "%s", config->store_dir ? config->store_dir : "");
	binaries->fd_limit = (int)min_u64(limit.rlim_cur / 2, DESCRIPTORS_MAX);
	binaries->rules.limit_bytes = config->rules_bytes;
	binaries->warning.notifier = config->notifier;
	lock_init_inheriting(&binaries->lock);

	pthread_mutex_lock(&binaries->lock);
	const int rc = opener_start(binaries, err);
	pthread_mutex_unlock(&binaries->lock);
	if (rc < 0) {
		binaries_destroy(binaries);
		return rc;
	}
	*out = binaries;
	return 0;
}

static struct mapped_binary *oldest_idle(const struct binaries *binaries)
{
	return binaries->idle.first ? LIST_MEMBER(binaries->idle.first, struct mapped_binary, in_idle) : NULL;
}

/* Returns its descriptor. */
static int forget(struct binaries *binaries, struct mapped_binary *binary)
{
	struct map64_slot *slot = map64_find(&binaries->by_key, binary->key);
	const int fd = binary->fd;

	if (binary->older)
		binary->older->newer = binary->newer;
	if (binary->newer)
		binary->newer->older = binary->older;
	else
		slot->pointer = binary->older;
	if (!slot->pointer)
		map64_remove(&binaries->by_key, binary->key);
	list_remove(&binaries->idle, &binary->in_idle);
	if (binary->rules)
		rule_store_release(&binaries->rules, &binary->id);
	free(binary);
	return fd;
}

static void forget_idle(struct binaries *binaries, uint64_t before_ns, size_t most)
{
	for (struct mapped_binary *binary;
	     (binary = oldest_idle(binaries)) && (binary->idle_ns < before_ns || binaries->idle.count > most);) {
		const int fd = forget(binaries, binary);

		if (fd >= 0 && (binaries->stopping || !opener_add_job(binaries, JOB_CLOSE, NULL, (uint32_t)fd)))
			close(fd);
	}
}

void binaries_destroy(struct binaries *binaries)
{
	if (!binaries)
		return;
	pthread_mutex_lock(&binaries->lock);
	const bool has_ended = opener_stop(binaries);
	if (has_ended)
		forget_idle(binaries, TIME_NEVER, 0);
	pthread_mutex_unlock(&binaries->lock);
	if (!has_ended)
		return;
	map64_free(&binaries->by_key);
	map64_free(&binaries->first_names);
	map64_free(&binaries->paths_with_id);
	rule_store_free(&binaries->rules);
	pthread_mutex_destroy(&binaries->lock);
	free(binaries);
}

void binaries_tend(struct binaries *binaries)
{
	pthread_mutex_lock(&binaries->lock);
	if (binaries->config.samples_lag)
		forget_idle(binaries, 0, LAGGING_IDLE_MAX);
	else
		forget_idle(binaries, sub_or_zero(clock_now_ns(CLOCK_MONOTONIC), LINGER_NS), IDLE_MAX);
	opener_replace_if_stuck(binaries);
	pthread_mutex_unlock(&binaries->lock);
}

static void retain(struct binaries *binaries, struct mapped_binary *binary)
{
	if (binary->holds++ == 0)
		list_remove(&binaries->idle, &binary->in_idle);
}

static void make_idle(struct binaries *binaries, struct mapped_binary *binary)
{
	binary->idle_ns = clock_now_ns(CLOCK_MONOTONIC);
	list_append(&binaries->idle, &binary->in_idle);
}

void registry_release(struct binaries *binaries, struct mapped_binary *binary)
{
	if (--binary->holds == 0)
		make_idle(binaries, binary);
}

static void add_job(struct binaries *binaries, enum job_kind kind, struct mapped_binary *binary, uint32_t number)
{
	retain(binaries, binary);
	if (!opener_add_job(binaries, kind, binary, number)) {
		registry_release(binaries, binary);
	} else if (kind == JOB_READ) {
		binary->state = BINARY_QUEUED;
		binary->queued_ns = clock_now_ns(CLOCK_MONOTONIC);
		binary->begun_ns = 0;
	} else if (kind == JOB_READ_RULES) {
		binary->rules_state = BINARY_QUEUED;
		binary->rules_queued_ns = clock_now_ns(CLOCK_MONOTONIC);
	}
}

void binaries_retain(void *context, void *held)
{
	struct binaries *binaries = context;
	struct mapped_binary *binary = held;

	pthread_mutex_lock(&binaries->lock);
	retain(binaries, binary);
	if (binary->state == BINARY_READ && is_resource_error(binary->failure))
		add_job(binaries, JOB_READ, binary, 0);
	pthread_mutex_unlock(&binaries->lock);
}

void binaries_release(void *context, void *binary)
{
	struct binaries *binaries = context;

	pthread_mutex_lock(&binaries->lock);
	registry_release(binaries, binary);
	pthread_mutex_unlock(&binaries->lock);
}

static struct mapped_place place_of(const struct binaries *binaries, uint32_t pid, uint32_t tid, uint64_t start,
				    uint64_t end)
{
	struct mapped_place place = { .tid = tid, .start = start, .end = end };
	size_t count = 0;

	if (pid != tid)
		place.ancestors[count++] = pid;
	while (count < MAPPED_FILE_ANCESTORS && binaries->parents[pid % PARENT_SLOTS].pid == pid)
		pid = place.ancestors[count++] = binaries->parents[pid % PARENT_SLOTS].parent;
	return place;
}

static bool kind_of(const struct perf_event_header *record, const struct map_description *map, enum binary_kind *out)
{
	if (is_kernel_record(record))
		*out = is_kernel_text(map->path) ? BINARY_KERNEL : BINARY_MODULE;
	else if (is_native_vdso(map->path, map->start))
		*out = BINARY_VDSO;
	else if (record->type == PERF_RECORD_MMAP2 && is_file_path(map->path))
		*out = BINARY_FILE;
	else
		return false;
	return record->type != PERF_RECORD_KSYMBOL;
}

static uint64_t key_of(enum binary_kind kind, const struct map_description *map)
{
	if (kind == BINARY_FILE)
		return hash_bytes(HASH_START, &map->file, sizeof(map->file));
	return hash_bytes(HASH_START + (kind == BINARY_MODULE ? map->start : 0), map->path, strlen(map->path));
}

/*
 * Extends the version's time, or ends it. `cp -p` can leave size and time of modification as they were, so any change
 * to the inode ends it, and the file is read again.
 */
static void look_for_change(const struct binaries *binaries, struct mapped_binary *binary)
{
	const uint64_t now_ns = record_clock_now(binaries->config.clock);
	uint64_t written_ns;
	const struct file_version version = file_version_of(binary->fd, &written_ns);
	const uint64_t wall_ns = clock_now_ns(CLOCK_REALTIME);
	const uint64_t changed_ns = file_last_change(binary->fd, record_clock_now(binaries->config.clock), wall_ns);

	if (memcmp(&version, &binary->version, sizeof(version)) == 0) {
		binary->has_changed = changed_ns > binary->valid_until_ns;
		binary->valid_until_ns = binary->has_changed ? changed_ns : now_ns;
		return;
	}
	binary->has_changed = true;
	/* Otherwise the reading of the next version tells when that began. */
	if (sub_or_zero(wall_ns, written_ns) > now_ns - binary->valid_until_ns)
		binary->backdated_ns = changed_ns;
}

/* Whether a mapping of that time may be of this version, as far as can be told without reading the file. */
static bool is_version_at(const struct binaries *binaries, struct mapped_binary *binary, uint64_t time_ns)
{
	if (binary->state != BINARY_READ || binary->recorded.has_build_id || binary->kind == BINARY_VDSO)
		return true;
	if (time_ns > binary->valid_until_ns && binary->fd >= 0 && !binary->has_changed)
		look_for_change(binaries, binary);
	return time_ns >= binary->valid_from_ns && time_ns <= binary->valid_until_ns;
}

static struct mapped_binary *add_version(struct binaries *binaries, uint64_t key, enum binary_kind kind,
					 const struct map_description *map)
{
	const size_t length = strnlen(map->path, PATH_MAX - 1);
	struct mapped_binary *binary = calloc(1, sizeof(*binary) + length + 1);
	struct map64_slot *slot = binary ? map64_insert(&binaries->by_key, key) : NULL;

	if (!slot) {
		free(binary);
		return NULL;
	}
	binary->key = key;
	binary->kind = kind;
	binary->recorded = (struct binary_id){ map->file, map->misc & PERF_RECORD_MISC_MMAP_BUILD_ID };
	binary->older = slot->pointer;
	if (binary->older)
		binary->older->newer = binary;
	binary->seen.first_ns = TIME_NEVER;
	binary->fd = -1;
	memcpy(binary->path, map->path, length);
	make_idle(binaries, binary);
	slot->pointer = binary;
	return binary;
}

/* Stands for whatever the file held between the last look at a version and its overwriting. No file matches its id. */
static struct mapped_binary *add_unknown_version(struct binaries *binaries, const struct mapped_binary *before,
						 const struct map_description *map)
{
	struct mapped_binary *binary = add_version(binaries, before->key, before->kind, map);

	if (!binary)
		return NULL;
	binary->state = BINARY_READ;
	binary->failure = -ESTALE;
	binary->is_identified = binary->has_changed = true;
	binary->id = binary_id_stand_in(&binary->recorded);
	binary->valid_from_ns = before->valid_until_ns;
	binary->valid_until_ns = before->backdated_ns;
	return binary;
}

/* A file can be given any time of modification, so an older version knows best until when it was there. */
static struct mapped_binary *find_version(struct binaries *binaries, struct mapped_binary *binary,
					  enum binary_kind kind, const struct map_description *map, uint64_t time_ns)
{
	struct mapped_binary *found = NULL;
	const struct mapped_binary *before_gap = NULL;

	for (size_t i = 0; binary && i < VERSIONS_SEARCHED; i++, binary = binary->older) {
		if (binary->kind != kind || memcmp(&binary->recorded.file, &map->file, sizeof(map->file)) != 0)
			continue;
		if (is_version_at(binaries, binary, time_ns)) {
			if (!found || binary->has_changed) {
				found = binary;
				before_gap = NULL;
			}
		} else if (time_ns > binary->valid_until_ns && time_ns <= binary->backdated_ns) {
			before_gap = binary;
		}
	}
	return before_gap && !(found && found->failure == -ESTALE) ? add_unknown_version(binaries, before_gap, map)
								   : found;
}

static struct mapped_binary *hold(struct binaries *binaries, const struct perf_event_header *record, uint64_t time_ns,
				  bool *is_new)
{
	const struct record_mmap *ids = (const void *)record;
	struct map_description map;
	enum binary_kind kind;

	if (!map_describe(record, &map) || !kind_of(record, &map, &kind))
		return NULL;

	const uint64_t key = key_of(kind, &map);
	const struct map64_slot *slot = map64_find(&binaries->by_key, key);
	struct mapped_binary *binary = slot ? slot->pointer : NULL;
	const bool is_known = binary && binary->state != BINARY_DORMANT, was_opened = binary && binary->fd >= 0;
	/* perf finds a library's base by its data mappings, so those must say the same as its code's. */
	const bool is_wanted = !(map.misc & PERF_RECORD_MISC_MMAP_DATA) || (is_known && binary->is_identified);

	binary = find_version(binaries, binary, kind, &map, time_ns);
	*is_new = !binary && (!is_known || was_opened);
	if (!binary)
		binary = add_version(binaries, key, kind, &map);
	if (!binary)
		return NULL;
	retain(binaries, binary);
	if (!is_wanted || (binary->state == BINARY_READ && binary->failure != -ENOENT))
		return binary;
	binary->seen.place = place_of(binaries, ids->pid, ids->tid, map.start, map.end);
	binary->seen.first_ns = min_u64(binary->seen.first_ns, time_ns);
	binary->seen.latest_ns = time_ns;
	if (binary->state != BINARY_QUEUED)
		add_job(binaries, JOB_READ, binary, 0);
	return binary;
}

struct mapped_binary *binaries_hold(struct binaries *binaries, const struct perf_event_header *record, uint64_t time_ns)
{
	bool is_new;

	if (record->type != PERF_RECORD_MMAP && record->type != PERF_RECORD_MMAP2)
		return NULL;
	pthread_mutex_lock(&binaries->lock);
	struct mapped_binary *binary = hold(binaries, record, time_ns, &is_new);
	pthread_mutex_unlock(&binaries->lock);
	return binary;
}

bool binaries_note(struct binaries *binaries, const struct perf_event_header *record, uint64_t time_ns, bool early)
{
	const struct symbol_listener *listener = &binaries->config.listener;
	const struct record_task *fork = (const void *)record;
	const bool maps_code = record->type == PERF_RECORD_MMAP2 && !(record->misc & PERF_RECORD_MISC_MMAP_DATA);
	bool is_new = false;

	if (!maps_code && record->type != PERF_RECORD_FORK && record->type != PERF_RECORD_EXIT &&
	    record->type != PERF_RECORD_COMM)
		return false;
	pthread_mutex_lock(&binaries->lock);
	if (record->type == PERF_RECORD_FORK && fork->pid != fork->parent_pid) {
		binaries->parents[fork->pid % PARENT_SLOTS].pid = fork->pid;
		binaries->parents[fork->pid % PARENT_SLOTS].parent = fork->parent_pid;
	}

	struct mapped_binary *binary =
		maps_code && (early || binaries->config.samples_lag) ? hold(binaries, record, time_ns, &is_new) : NULL;
	if (binary)
		registry_release(binaries, binary);
	if (listener->on_task)
		listener->on_task(listener->context, record, time_ns, record_clock_now(binaries->config.clock), early);
	pthread_mutex_unlock(&binaries->lock);
	return is_new;
}

/* A queue that moves is waited for: a recording can start with thousands of binaries, none of them in memory. */
static uint64_t id_deadline(const struct binaries *binaries, const struct mapped_binary *binary)
{
	const uint64_t from_ns = binary->begun_ns ? binary->begun_ns : max_u64(binary->queued_ns, binaries->taken_ns);

	return min_u64(from_ns + READING_WAIT_NS, binary->queued_ns + QUEUE_WAIT_NS);
}

/* For JOB_READ or JOB_READ_RULES. */
static void await_job(struct binaries *binaries, struct mapped_binary *binary, enum job_kind kind,
		      const _Atomic bool *hurry)
{
	_Atomic uint32_t *state = kind == JOB_READ ? &binary->state : &binary->rules_state;
	const uint64_t rules_deadline_ns = binary->rules_queued_ns + READING_WAIT_NS;

	while (*state == BINARY_QUEUED) {
		const uint64_t deadline_ns = kind == JOB_READ ? id_deadline(binaries, binary) : rules_deadline_ns;
		const uint64_t left_ns = sub_or_zero(deadline_ns, clock_now_ns(CLOCK_MONOTONIC));

		opener_replace_if_stuck(binaries);
		if (!left_ns || atomic_load_explicit(hurry, memory_order_relaxed)) /* it guards no data */
			return;
		pthread_mutex_unlock(&binaries->lock);
		futex_wait(state, BINARY_QUEUED, min_u64(left_ns, READING_WAIT_NS / 25));
		pthread_mutex_lock(&binaries->lock);
	}
}

bool binaries_identify(struct binaries *binaries, struct mapped_binary *binary, const _Atomic bool *hurry,
		       struct binary_id *out)
{
	const bool in_kernel = binary->kind == BINARY_KERNEL || binary->kind == BINARY_MODULE;
	struct build_id id = { 0 };

	/* The kernel answers at once, so its ids need not wait behind files, even in a hurry. */
	if (in_kernel && binary->state == BINARY_QUEUED && build_id_from_kernel(binary->path, &id) == 0) {
		*out = binary_id_of_build_id(&id);
		return true;
	}
	pthread_mutex_lock(&binaries->lock);
	if (!binary->recorded.has_build_id)
		await_job(binaries, binary, JOB_READ, hurry);

	const bool is_known = binary->is_identified || binary->recorded.has_build_id;
	*out = binary->is_identified ? binary->id : binary->recorded;
	pthread_mutex_unlock(&binaries->lock);
	return is_known;
}

int binaries_find_rules(struct binaries *binaries, const struct task_mapping *mapping, uint32_t pid,
			const _Atomic bool *hurry, struct unwind_rules **out)
{
	struct mapped_binary *binary = mapping->attachment;

	/* Acquire, paired with read_rules(): they are complete. */
	*out = atomic_load_explicit(&binary->rules, memory_order_acquire);
	if (*out)
		return 0;
	pthread_mutex_lock(&binaries->lock);
	if (!binary->rules && binary->rules_state != BINARY_QUEUED && binary->failure != -ENOEXEC &&
	    clock_now_ns(CLOCK_MONOTONIC) > binary->rules_queued_ns + RULES_RETRY_NS) {
		if (binary->fd < 0)
			binary->seen.place = place_of(binaries, pid, pid, mapping->start, mapping->end);
		add_job(binaries, JOB_READ_RULES, binary, 0);
	}
	await_job(binaries, binary, JOB_READ_RULES, hurry);
	*out = binary->rules;

	const int rc = binary->rules_state == BINARY_QUEUED ? -EAGAIN
		       : binary->failure == -ENOEXEC	    ? -ENOEXEC
							    : -ENOENT;
	pthread_mutex_unlock(&binaries->lock);
	return *out ? 0 : rc;
}

void binaries_note_sample(struct binaries *binaries, const struct task_mapping *mapping, uint32_t pid,
			  uint32_t sequence)
{
	struct mapped_binary *binary = mapping->attachment;

	if (!binary || !mapping->executable ||
	    atomic_load_explicit(&binary->sampled_in, memory_order_relaxed) == sequence + 1)
		return;
	atomic_store_explicit(&binary->sampled_in, sequence + 1, memory_order_relaxed);
	pthread_mutex_lock(&binaries->lock);
	/* Also if it is open: an early mapping can come before its process's fork, and then knows no ancestors. */
	binary->seen.place = place_of(binaries, pid, pid, mapping->start, mapping->end);
	add_job(binaries, JOB_REPORT_SAMPLED, binary, sequence);
	pthread_mutex_unlock(&binaries->lock);
}

void binaries_end_file(struct binaries *binaries, uint32_t sequence)
{
	const struct symbol_listener *listener = &binaries->config.listener;

	pthread_mutex_lock(&binaries->lock);
	if (listener->on_file_end && !opener_add_job(binaries, JOB_REPORT_FILE_END, NULL, sequence))
		listener->on_file_end(listener->context, sequence);
	pthread_mutex_unlock(&binaries->lock);
}
