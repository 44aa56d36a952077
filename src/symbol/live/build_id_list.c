#include "symbol/live/build_id_list.h"

#include "base/container/hash.h"
#include "base/container/map64.h"
#include "task/task_records.h"

#include <errno.h>
#include <limits.h>
#include <pthread.h>
#include <stdlib.h>

#define PATHS_MAX 65536
#define ENTRY_HAS_SIZE (1U << 15) /* in the misc of a feature entry */

struct listed {
	uint32_t sequence;
	bool in_kernel;
	struct build_id id; /* of size 0 if the path is left out */
	char path[];
};

struct build_id_list {
	struct build_id vdso;
	pthread_mutex_t lock; /* guards the rest */
	struct map64 paths;   /* by a hash of sequence and path */
};

/* An entry of the feature. The padded path follows. */
struct feature_entry {
	struct perf_event_header header;
	uint32_t pid;
	uint8_t bytes[BUILD_ID_MAX_BYTES];
	uint8_t size;
	uint8_t reserved[3];
};

int build_id_list_create(struct build_id_list **out, bool lists_vdso)
{
	*out = calloc(1, sizeof(**out));
	if (!*out)
		return -ENOMEM;
	pthread_mutex_init(&(*out)->lock, NULL);
	if (lists_vdso)
		build_id_from_own_vdso(&(*out)->vdso);
	return 0;
}

void build_id_list_destroy(struct build_id_list *list)
{
	size_t cursor = 0;

	if (!list)
		return;
	for (const struct map64_slot *slot; (slot = map64_next(&list->paths, &cursor));)
		free(slot->pointer);
	map64_free(&list->paths);
	pthread_mutex_destroy(&list->lock);
	free(list);
}

static uint64_t key_of(uint32_t sequence, const char *path)
{
	return hash_bytes(hash_bytes(HASH_START, &sequence, sizeof(sequence)), path, strlen(path));
}

/* A path for which there is no memory is left out. */
static void add_path(struct build_id_list *list, uint64_t key, const struct listed *fixed, const char *path)
{
	const size_t length = strnlen(path, PATH_MAX - 1);
	struct listed *listed = calloc(1, sizeof(*listed) + length + 1);
	struct map64_slot *slot = listed ? map64_insert(&list->paths, key) : NULL;

	if (!slot) {
		free(listed);
		return;
	}
	*listed = *fixed;
	memcpy(listed->path, path, length);
	listed->path[length] = 0;
	slot->pointer = listed;
}

void build_id_list_add(struct build_id_list *list, uint32_t sequence, const char *path, bool in_kernel,
		       const struct build_id *id)
{
	const char *name = in_kernel && is_kernel_text(path) ? KERNEL_TEXT_NAME : path;
	const uint64_t key = key_of(sequence, name);

	pthread_mutex_lock(&list->lock);
	const struct map64_slot *slot = map64_find(&list->paths, key);
	struct listed *listed = slot ? slot->pointer : NULL;
	if (listed && !build_id_equal(&listed->id, id))
		listed->id = (struct build_id){ 0 };
	else if (!listed && list->paths.count < PATHS_MAX)
		add_path(list, key, &(struct listed){ .sequence = sequence, .in_kernel = in_kernel, .id = *id }, name);
	pthread_mutex_unlock(&list->lock);
}

static void append_entry(struct buf *out, const char *path, bool in_kernel, const struct build_id *id)
{
	const size_t length = strlen(path);
	const size_t size = align_up(sizeof(struct feature_entry) + align_up(length + 1, 64), 8);
	const uint16_t mode = in_kernel ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_USER;
	struct feature_entry entry = {
		.header = { .type = RECORD_BUILD_ID, .misc = mode | ENTRY_HAS_SIZE, .size = (uint16_t)size },
		.pid = KERNEL_PID, /* the host, as opposed to a guest */
		.size = id->size,
	};

	if (!id->size)
		return;
	memcpy(entry.bytes, id->bytes, sizeof(entry.bytes));
	buf_append(out, &entry, sizeof(entry));
	buf_append(out, path, length);
	buf_extend(out, size - sizeof(entry) - length);
}

void build_id_list_write(struct build_id_list *list, uint32_t sequence, bool finished, struct buf *out)
{
	pthread_mutex_lock(&list->lock);

	/* The kernel goes first: perf takes the first entry that does not look like a module's for it. */
	const struct map64_slot *first = map64_find(&list->paths, key_of(sequence, KERNEL_TEXT_NAME));
	const struct listed *kernel = first ? first->pointer : NULL;
	if (kernel)
		append_entry(out, kernel->path, true, &kernel->id);
	append_entry(out, "[vdso]", false, &list->vdso);
	/* Backwards, as a removal moves the last slot. */
	for (size_t i = list->paths.count; i-- > 0;) {
		struct listed *listed = list->paths.slots[i].pointer;

		if (listed->sequence == sequence && listed != kernel && (finished || listed->in_kernel))
			append_entry(out, listed->path, listed->in_kernel, &listed->id);
		if (finished && listed->sequence <= sequence) {
			map64_remove(&list->paths, list->paths.slots[i].key);
			free(listed);
		}
	}
	pthread_mutex_unlock(&list->lock);
}
