#include "task/build_ids.h"

#include "base/container/hash.h"
#include "base/container/map64.h"
#include "base/system/resource_error.h"
#include "base/threads/doorbell.h"
#include "base/time/clock.h"
#include "task/proc/mapped_file.h"
#include "task/state/list.h"
#include "task/state/map_set.h"
#include "task/task_records.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>

#define BINARIES_MAX 65536
#define STUCK_NS (500 * NS_PER_MS) /* nobody waits for a read that has taken this long */
#define REREAD_NS NS_PER_S	  /* a file can be overwritten in place, or come within reach through another process */
#define ENTRY_HAS_SIZE (1U << 15) /* in the misc of a feature entry */

/* Where a binary was last seen mapped. */
struct sighting {
	bool in_kernel;
	uint32_t tid;
	uint64_t start, length;
	union mapped_file_id file;
};

/* One path with one identity. */
struct binary {
	uint64_t key;
	struct sighting seen;
	uint32_t first_sequence, last_sequence; /* of the files that mention it */
	struct build_id id;			/* of size 0 while unknown */
	bool rewritten;				/* its id has changed, so files up to this one get none: */
	uint32_t rewritten_sequence;
	enum {
		BINARY_SETTLED,
		BINARY_QUEUED,
		BINARY_BEING_READ,
	} state;
	int shortage; /* that the last read met; or 0 */
	uint64_t queued_ns;
	struct list_link in_queue;
	char path[];
};

struct build_ids {
	struct thread thread;
	struct doorbell work, progress;
	struct resource_warning warning; /* the writing thread's */
	bool warned_of_limit;		 /* the noting thread's */
	pthread_mutex_t lock;		 /* guards what follows; never held during I/O */
	struct map64 binaries;
	struct list queue;
	uint64_t queued_count, read_count; /* ever */
	bool reading, stopping;
	uint64_t reading_since_ns;
};

/* An entry of the BUILD_ID feature. The padded path follows. */
struct feature_entry {
	struct perf_event_header header;
	uint32_t pid;
	uint8_t bytes[BUILD_ID_MAX_BYTES];
	uint8_t size;
	uint8_t reserved[3];
};

static int read_id(const struct sighting *seen, const char *path, struct build_id *out)
{
	const struct record_mmap2 map = {
		.tid = seen->tid, .start = seen->start, .length = seen->length, .file = seen->file
	};

	return seen->in_kernel ? build_id_from_kernel(path, out) : mapped_file_build_id(&map, path, out);
}

static void learn_id(struct binary *binary, const struct build_id *id)
{
	if (binary->id.size && !build_id_equal(&binary->id, id)) {
		binary->rewritten = true;
		binary->rewritten_sequence = binary->last_sequence;
	}
	binary->id = *id;
}

/* Called with the lock held, which it gives up meanwhile. */
static void read_next(struct build_ids *ids)
{
	struct binary *binary = LIST_MEMBER(ids->queue.first, struct binary, in_queue);
	const struct sighting seen = binary->seen;
	char path[PATH_MAX];
	struct build_id id;

	memcpy(path, binary->path, strlen(binary->path) + 1);
	list_remove(&ids->queue, &binary->in_queue);
	binary->state = BINARY_BEING_READ;
	ids->reading = true;
	ids->reading_since_ns = clock_now_ns(CLOCK_MONOTONIC);
	pthread_mutex_unlock(&ids->lock);

	const int rc = read_id(&seen, path, &id);

	pthread_mutex_lock(&ids->lock);
	ids->reading = false;
	ids->read_count++;
	if (!ids->stopping) {
		binary->state = BINARY_SETTLED;
		binary->shortage = resource_error_or(rc, 0);
		if (rc == 0)
			learn_id(binary, &id);
	}
	doorbell_ring(&ids->progress);
}

static void run_reader(void *argument)
{
	struct build_ids *ids = argument;

	pthread_mutex_lock(&ids->lock);
	while (!ids->stopping) {
		const uint32_t ticket = doorbell_ticket(&ids->work);

		if (ids->queue.first) {
			read_next(ids);
			continue;
		}
		pthread_mutex_unlock(&ids->lock);
		doorbell_wait(&ids->work, ticket, TIME_NEVER);
		pthread_mutex_lock(&ids->lock);
	}
	pthread_mutex_unlock(&ids->lock);
}

int build_ids_create(struct build_ids **out, int32_t boost, const struct notifier *notifier, struct error *err)
{
	struct build_ids *ids = calloc(1, sizeof(*ids));

	if (!ids)
		return error_no_memory(err);
	ids->warning.notifier = notifier;
	pthread_mutex_init(&ids->lock, NULL);

	const int rc = thread_start(&ids->thread, "fastrec-ids", (struct thread_priority){ .boost = boost }, run_reader,
				    ids, err);
	if (rc < 0) {
		build_ids_destroy(ids);
		return rc;
	}
	*out = ids;
	return 0;
}

/* Waits until `count` reads have ended, the time is up, or a read is stuck. Called with the lock held. */
static void wait_for_reads(struct build_ids *ids, uint64_t count, uint64_t wait_ns)
{
	const uint64_t start_ns = clock_now_ns(CLOCK_MONOTONIC);

	while (ids->read_count < count) {
		const uint32_t ticket = doorbell_ticket(&ids->progress);
		const uint64_t now_ns = clock_now_ns(CLOCK_MONOTONIC);
		const uint64_t read_ns = ids->reading ? now_ns - ids->reading_since_ns : 0;
		const uint64_t left_ns =
			min_u64(sub_or_zero(wait_ns, now_ns - start_ns), sub_or_zero(STUCK_NS, read_ns));

		if (!left_ns)
			return;
		pthread_mutex_unlock(&ids->lock);
		doorbell_wait(&ids->progress, ticket, left_ns);
		pthread_mutex_lock(&ids->lock);
	}
}

void build_ids_destroy(struct build_ids *ids)
{
	size_t cursor = 0;

	if (!ids)
		return;
	pthread_mutex_lock(&ids->lock);
	ids->stopping = true;
	doorbell_ring(&ids->work);
	wait_for_reads(ids, ids->read_count + ids->reading, TIME_NEVER);
	for (const struct map64_slot *slot; (slot = map64_next(&ids->binaries, &cursor));)
		free(slot->pointer);
	map64_free(&ids->binaries);

	const bool stuck = ids->reading;
	pthread_mutex_unlock(&ids->lock);
	if (stuck) {
		/* The thread uses *ids to its very end, should it ever get there. */
		pthread_detach(ids->thread.handle);
		return;
	}
	thread_join(&ids->thread);
	pthread_mutex_destroy(&ids->lock);
	free(ids);
}

static uint64_t hash_path(const char *path)
{
	return hash_bytes(HASH_START, path, strlen(path));
}

/* Leaves *out NULL if there are too many. */
static int find_or_add(struct build_ids *ids, uint64_t key, const char *path, uint32_t sequence, struct binary **out)
{
	struct map64_slot *slot = map64_find(&ids->binaries, key);

	*out = slot ? slot->pointer : NULL;
	if (slot || ids->binaries.count >= BINARIES_MAX)
		return 0;

	const size_t length = strnlen(path, PATH_MAX - 1);
	struct binary *binary = calloc(1, sizeof(*binary) + length + 1);
	slot = binary ? map64_insert(&ids->binaries, key) : NULL;
	if (!slot) {
		free(binary);
		return -ENOMEM;
	}
	binary->key = key;
	binary->first_sequence = sequence;
	memcpy(binary->path, path, length);
	*out = slot->pointer = binary;
	return 0;
}

static void queue(struct build_ids *ids, struct binary *binary)
{
	binary->state = BINARY_QUEUED;
	list_append(&ids->queue, &binary->in_queue);
	ids->queued_count++;
}

/* Returns whether there is new work. */
static bool queue_if_due(struct build_ids *ids, struct binary *binary)
{
	const uint64_t now_ns = clock_now_ns(CLOCK_MONOTONIC);

	if (binary->state != BINARY_SETTLED || (binary->queued_ns && now_ns < binary->queued_ns + REREAD_NS))
		return false;
	binary->queued_ns = now_ns;
	queue(ids, binary);
	return true;
}

static void warn_of_limit(struct build_ids *ids)
{
	if (!ids->warned_of_limit)
		notify(ids->warning.notifier, NOTE_WARNING,
		       "a file mentions more than %d binaries, and the rest get no build id; rotate more often, or use "
		       "--buildid-mmap",
		       BINARIES_MAX);
	ids->warned_of_limit = true;
}

int build_ids_note(struct build_ids *ids, const struct perf_event_header *record, uint32_t sequence)
{
	const bool in_kernel = is_kernel_record(record);
	struct map_description map;
	struct binary *binary;
	bool queued = false;

	if (record->type == PERF_RECORD_KSYMBOL || (record->misc & PERF_RECORD_MISC_MMAP_DATA) ||
	    !map_describe(record, &map) || !(in_kernel || is_file_path(map.path)))
		return 0;

	const struct sighting seen = { .in_kernel = in_kernel,
				       .tid = ((const struct record_mmap *)(const void *)record)->tid,
				       .start = map.start,
				       .length = map.end - map.start,
				       .file = map.file };
	const char *path = in_kernel && is_kernel_text(map.path) ? KERNEL_TEXT_NAME : map.path;
	const uint64_t key = hash_bytes(hash_path(path), &map.file, sizeof(map.file));

	pthread_mutex_lock(&ids->lock);
	const int rc = find_or_add(ids, key, path, sequence, &binary);
	if (binary) {
		binary->seen = seen;
		binary->last_sequence = sequence;
		if (map.misc & PERF_RECORD_MISC_MMAP_BUILD_ID)
			build_id_from_record(&map.file, &binary->id);
		else
			queued = queue_if_due(ids, binary);
	}
	pthread_mutex_unlock(&ids->lock);
	if (queued)
		doorbell_ring(&ids->work);
	if (!binary && rc == 0 && !(map.misc & PERF_RECORD_MISC_MMAP_BUILD_ID))
		warn_of_limit(ids);
	return rc;
}

static void forget_earlier(struct build_ids *ids, uint32_t sequence)
{
	struct list stale = { 0 };
	size_t cursor = 0;

	for (const struct map64_slot *slot; (slot = map64_next(&ids->binaries, &cursor));) {
		struct binary *binary = slot->pointer;

		if (binary->last_sequence < sequence && binary->state == BINARY_SETTLED)
			list_append(&stale, &binary->in_queue);
	}
	for (struct list_link *link = stale.first; link;) {
		struct binary *binary = LIST_MEMBER(link, struct binary, in_queue);

		link = link->next;
		map64_remove(&ids->binaries, binary->key);
		free(binary);
	}
}

static bool is_in_file(const struct binary *binary, uint32_t sequence)
{
	return sequence >= binary->first_sequence && sequence <= binary->last_sequence;
}

static void retry_after_shortage(struct build_ids *ids, uint32_t sequence)
{
	const uint64_t count_before = ids->queued_count;
	size_t cursor = 0;

	for (const struct map64_slot *slot; (slot = map64_next(&ids->binaries, &cursor));) {
		struct binary *binary = slot->pointer;

		if (binary->shortage && binary->state == BINARY_SETTLED && is_in_file(binary, sequence))
			queue(ids, binary);
	}
	if (ids->queued_count > count_before)
		doorbell_ring(&ids->work);
}

/* A shortage that keeps an id from the file, or 0. */
static int find_shortage(const struct build_ids *ids, uint32_t sequence)
{
	size_t cursor = 0;

	for (const struct map64_slot *slot; (slot = map64_next(&ids->binaries, &cursor));) {
		const struct binary *binary = slot->pointer;

		if (binary->shortage && !binary->id.size && is_in_file(binary, sequence))
			return binary->shortage;
	}
	return 0;
}

/* Maps each path of a file to one of its binaries, or to NULL if they disagree. Returns false if out of memory. */
static bool choose_by_path(const struct build_ids *ids, uint32_t sequence, struct map64 *chosen)
{
	size_t cursor = 0;

	for (const struct map64_slot *slot; (slot = map64_next(&ids->binaries, &cursor));) {
		struct binary *binary = slot->pointer;

		if (!binary->id.size || !is_in_file(binary, sequence))
			continue;

		const size_t count_before = chosen->count;
		struct map64_slot *choice = map64_insert(chosen, hash_path(binary->path));
		if (!choice)
			return false;

		const struct binary *rival = choice->pointer;
		const bool agrees = chosen->count > count_before || (rival && build_id_equal(&rival->id, &binary->id));
		const bool is_steady = !binary->rewritten || sequence > binary->rewritten_sequence;
		choice->pointer = agrees && is_steady ? binary : NULL;
	}
	return true;
}

static void append_entry(struct buf *out, const struct binary *binary)
{
	const size_t length = strlen(binary->path);
	const size_t padded = align_up(length + 1, 64);
	const uint16_t mode = binary->seen.in_kernel ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_USER;
	struct feature_entry entry = {
		.header = { .misc = mode | ENTRY_HAS_SIZE, .size = (uint16_t)(sizeof(entry) + padded) },
		.pid = KERNEL_PID, /* the host, as opposed to a guest */
		.size = binary->id.size,
	};

	memcpy(entry.bytes, binary->id.bytes, sizeof(entry.bytes));
	buf_append(out, &entry, sizeof(entry));
	buf_append(out, binary->path, length);
	buf_extend(out, padded - length);
}

/* The kernel goes first: perf takes the first entry that does not look like a module's for it. */
static void append_entries(struct buf *out, const struct map64 *chosen)
{
	const struct map64_slot *kernel = map64_find(chosen, hash_path(KERNEL_TEXT_NAME));
	size_t cursor = 0;

	if (kernel && kernel->pointer)
		append_entry(out, kernel->pointer);
	for (const struct map64_slot *slot; (slot = map64_next(chosen, &cursor));)
		if (slot->pointer && slot != kernel)
			append_entry(out, slot->pointer);
}

void build_ids_write(struct build_ids *ids, uint32_t sequence, uint64_t wait_ns, struct buf *out)
{
	struct map64 chosen = { 0 };

	pthread_mutex_lock(&ids->lock);
	retry_after_shortage(ids, sequence);
	wait_for_reads(ids, ids->queued_count, wait_ns);
	forget_earlier(ids, sequence);
	if (!choose_by_path(ids, sequence, &chosen))
		out->failed = true;
	append_entries(out, &chosen);

	const int shortage = find_shortage(ids, sequence);
	pthread_mutex_unlock(&ids->lock);
	map64_free(&chosen);
	resource_warn(&ids->warning, shortage, "a binary", "files lack its build id");
}
