#include "symbol/store/needs.h"

#include "base/system/file.h"
#include "base/time/clock.h"
#include "symbol/store/folder.h"
#include "task/store_layout.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

#define SERIES STORE_OWN "/series"
#define EXPIRING STORE_OWN "/expiring"
#define RUN_DIGITS 16
#define MARK_PATH_BYTES (2 * (NAME_MAX + 1))

bool expiry_is_set(const struct cache *cache, const char *key)
{
	char path[sizeof(EXPIRING) + NAME_MAX + 1];

	snprintf(path, sizeof(path), EXPIRING "/%s", key);
	return folder_has(cache->fd, path);
}

int expiry_set(const struct cache *cache, const char *key)
{
	const int fd = folder_open_file(cache->fd, EXPIRING, key, O_WRONLY | O_CREAT);

	return fd < 0 ? fd : close(fd);
}

void expiry_clear(const struct cache *cache, const char *key)
{
	if (expiry_is_set(cache, key))
		folder_unlink(cache->fd, EXPIRING, key, 0);
}

void needs_init(struct needs *needs, const struct cache *cache, uint64_t series_id, uint64_t newest_stamp)
{
	*needs = (struct needs){ .cache = cache, .seed = clock_now_ns(CLOCK_MONOTONIC), .newest_stamp = newest_stamp };
	snprintf(needs->folder, sizeof(needs->folder), SERIES "/%016" PRIx64, series_id);
}

void needs_free(struct needs *needs)
{
	size_t cursor = 0;

	for (const struct map64_slot *slot; (slot = map64_next(&needs->by_name, &cursor));)
		free(slot->pointer);
	map64_free(&needs->by_name);
}

/* Seeded, as a recorded program chooses its own build id. */
static uint64_t hash_of(const struct needs *needs, const char *name)
{
	return XXH3_64bits_withSeed(name, strlen(name), needs->seed);
}

struct need *needs_find(const struct needs *needs, const char *name)
{
	const struct map64_slot *slot = map64_find(&needs->by_name, hash_of(needs, name));

	return slot ? slot->pointer : NULL;
}

static struct need *need_of(struct list_link *link)
{
	return link ? LIST_MEMBER(link, struct need, link) : NULL;
}

struct need *needs_oldest(const struct needs *needs)
{
	return need_of(needs->past.first);
}

static struct need *remember(struct needs *needs, const char *name)
{
	const size_t size = strlen(name) + 1;
	struct need *need = calloc(1, sizeof(*need) + size);
	struct map64_slot *slot = need ? map64_insert(&needs->by_name, hash_of(needs, name)) : NULL;

	if (!slot) {
		free(need);
		return NULL;
	}
	memcpy(need->name, name, size);
	slot->pointer = need;
	list_append(&needs->recent, &need->link);
	return need;
}

static void forget(struct needs *needs, struct need *need)
{
	needs->bytes -= need->bytes;
	list_remove(need->is_past ? &needs->past : &needs->recent, &need->link);
	map64_remove(&needs->by_name, hash_of(needs, need->name));
	free(need);
}

void needs_set_bytes(struct needs *needs, struct need *need, uint64_t bytes)
{
	needs->bytes += bytes - need->bytes;
	need->bytes = bytes;
}

static int open_mark(const struct needs *needs, const char *name, int flags)
{
	return folder_open_file(needs->cache->fd, needs->folder, name, flags);
}

int needs_add(struct needs *needs, const char *name, uint32_t sequence, struct need **out)
{
	struct need *need = needs_find(needs, name);
	int fd = open_mark(needs, name, O_WRONLY | O_TRUNC);
	const bool was_marked = fd >= 0;

	if (fd == -ENOENT)
		fd = open_mark(needs, name, O_WRONLY | O_CREAT);
	if (fd < 0)
		return fd;
	close(fd);
	if (!need) {
		need = remember(needs, name);
		if (!need)
			return -ENOMEM;
		need->is_inherited = was_marked;
	} else if (need->is_past) {
		list_remove(&needs->past, &need->link);
		list_append(&needs->recent, &need->link);
		need->is_past = false;
	}
	need->sequence = sequence > need->sequence ? sequence : need->sequence;
	*out = need;
	return 0;
}

/* If the write fails, the mark stays empty, and a later run keeps the item longer. */
static void write_stamp(const struct needs *needs, const struct need *need)
{
	int fd = open_mark(needs, need->name, O_WRONLY);

	if (fd >= 0)
		file_write_all(fd, &need->stamp, sizeof(need->stamp));
	file_close(&fd);
}

static void make_past(struct needs *needs, struct need *need)
{
	list_remove(&needs->recent, &need->link);
	list_append(&needs->past, &need->link);
	need->is_past = true;
}

/* The item's name in its run's folder, or NULL if the need is an entry's. */
static const char *jit_item_of(const char *name, char folder[static sizeof(STORE_JIT) + RUN_DIGITS + 1])
{
	if (strcspn(name, ".") != RUN_DIGITS || !name[RUN_DIGITS])
		return NULL;
	snprintf(folder, sizeof(STORE_JIT) + RUN_DIGITS + 1, STORE_JIT "/%.16s", name);
	return name + RUN_DIGITS + 1;
}

static uint64_t measure(const struct cache *cache, const char *name)
{
	char folder[sizeof(STORE_JIT) + RUN_DIGITS + 1];
	const char *item = jit_item_of(name, folder);
	struct stat status = { 0 };

	if (!item)
		return expiry_is_set(cache, name) ? cache_entry_bytes(cache, name) : 0;

	int fd = folder_open_file(cache->fd, folder, item, O_RDONLY);
	if (fd >= 0)
		fstat(fd, &status);
	file_close(&fd);
	return (uint64_t)status.st_size;
}

struct loading {
	struct needs *needs;
	struct buf found; /* of struct need * */
};

static void load_mark(void *context, const char *name)
{
	struct loading *loading = context;
	struct needs *needs = loading->needs;

	if (strspn(name, "0123456789abcdef") < 4)
		return;

	struct need *need = remember(needs, name);
	loading->found.failed |= !need;
	if (!need)
		return;

	int fd = open_mark(needs, name, O_RDONLY);
	if (fd < 0 || read(fd, &need->stamp, sizeof(need->stamp)) != sizeof(need->stamp) ||
	    need->stamp > needs->newest_stamp) {
		need->stamp = needs->newest_stamp;
		write_stamp(needs, need);
	}
	file_close(&fd);
	needs_set_bytes(needs, need, measure(needs->cache, name) + NEED_OVERHEAD_BYTES);
	buf_append(&loading->found, &need, sizeof(struct need *));
}

static int compare_stamps(const void *a, const void *b)
{
	const uint64_t first = (*(struct need *const *)a)->stamp, second = (*(struct need *const *)b)->stamp;

	return compare_numbers(first, second);
}

int needs_load(struct needs *needs)
{
	struct loading loading = { .needs = needs };
	int fd = folder_open(needs->cache->fd, needs->folder);

	if (fd < 0)
		return fd == -ENOENT ? 0 : fd;

	int rc = file_list(fd, load_mark, &loading);
	struct need **found = (struct need **)loading.found.data;
	const size_t count = loading.found.size / sizeof(struct need *);
	if (count)
		qsort(found, count, sizeof(struct need *), compare_stamps);
	for (size_t i = 0; i < count; i++)
		make_past(needs, found[i]);
	if (loading.found.failed)
		rc = -ENOMEM;
	buf_free(&loading.found);
	file_close(&fd);
	return rc;
}

struct search {
	int fd;
	const char *own_series, *key;
	bool found;
};

static void look_in_series(void *context, const char *series)
{
	struct search *search = context;
	char path[MARK_PATH_BYTES];

	snprintf(path, sizeof(path), "%s/%s", series, search->key);
	if (series[0] != '.' && strcmp(series, search->own_series) != 0)
		search->found |= folder_has(search->fd, path);
}

static bool another_series_needs(const struct needs *needs, const char *key)
{
	struct search search = { folder_open(needs->cache->fd, SERIES), file_name_of(needs->folder), key, false };
	const bool is_unknown = search.fd < 0 || file_list(search.fd, look_in_series, &search) < 0;

	file_close(&search.fd);
	return search.found || is_unknown;
}

static void remove_mark(const struct needs *needs, const char *name)
{
	folder_unlink(needs->cache->fd, needs->folder, name, 0);
	folder_unlink(needs->cache->fd, SERIES, file_name_of(needs->folder), AT_REMOVEDIR);
}

static void delete_item(const struct needs *needs, const char *name)
{
	const struct cache *cache = needs->cache;
	char folder[sizeof(STORE_JIT) + RUN_DIGITS + 1];
	const char *item = jit_item_of(name, folder);

	cache_lock(cache);
	if (item) {
		folder_unlink(cache->fd, folder, item, 0);
		folder_unlink(cache->fd, STORE_JIT, file_name_of(folder), AT_REMOVEDIR);
	} else if (expiry_is_set(cache, name) && !another_series_needs(needs, name)) {
		cache_delete(cache, name);
		expiry_clear(cache, name);
	}
	remove_mark(needs, name);
	cache_unlock(cache);
}

void needs_drop(struct needs *needs, struct need *need)
{
	if (!need->is_inherited)
		delete_item(needs, need->name);
	forget(needs, need);
}

static void keep_for_good(struct needs *needs, struct need *need)
{
	cache_lock(needs->cache);
	expiry_clear(needs->cache, need->name);
	remove_mark(needs, need->name);
	cache_unlock(needs->cache);
	forget(needs, need);
}

void needs_end_file(struct needs *needs, uint32_t sequence, uint64_t stamp)
{
	for (struct need *need = need_of(needs->recent.first), *next; need; need = next) {
		next = need_of(need->link.next);
		if (!stamp) {
			keep_for_good(needs, need);
		} else if (need->sequence < sequence) {
			need->stamp = needs->newest_stamp;
			write_stamp(needs, need);
			make_past(needs, need);
		}
	}
	needs->newest_stamp = max_u64(needs->newest_stamp, stamp);
}
