#include "symbol/store/cache.h"

#include "base/system/file.h"
#include "symbol/store/folder.h"
#include "task/store_layout.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#define DRAFTS STORE_OWN "/drafts"
#define TO_ROOT "../../" /* from a link's folder */
#define FREE_BYTES GIB
#define FREE_SHARE 4
#define SHORT_PATH_BYTES 96

static const char *const item_names[] = { STORE_ELF, STORE_DEBUG, STORE_VDSO, STORE_KALLSYMS, NULL };

void cache_lock(const struct cache *cache)
{
	flock(cache->lock_fd, LOCK_EX);
}

void cache_unlock(const struct cache *cache)
{
	flock(cache->lock_fd, LOCK_UN);
}

static void remove_if_abandoned(void *context, const char *name)
{
	const int drafts_fd = *(const int *)context;
	int fd = name[0] == '.' ? -1 : folder_open(drafts_fd, name);

	if (fd >= 0 && flock(fd, LOCK_EX | LOCK_NB) == 0)
		folder_remove(drafts_fd, name);
	file_close(&fd);
}

static void remove_abandoned_drafts(const struct cache *cache)
{
	int fd = folder_open(cache->fd, DRAFTS);

	if (fd < 0)
		return;
	cache_lock(cache);
	file_list(fd, remove_if_abandoned, &fd);
	cache_unlock(cache);
	file_close(&fd);
}

int cache_open(struct cache *cache)
{
	struct stat lock;

	if (cache->lock_fd >= 0 && fstat(cache->lock_fd, &lock) == 0 && lock.st_nlink)
		return 0;
	cache_close(cache);
	cache->fd = folder_open_root(cache->path, cache->is_in_home);

	const int fd = cache->fd < 0 ? cache->fd : folder_open_file(cache->fd, STORE_OWN, "lock", O_RDWR | O_CREAT);
	if (fd < 0) {
		cache_close(cache);
		return fd;
	}
	cache->lock_fd = fd;
	remove_abandoned_drafts(cache);
	return 0;
}

void cache_close(struct cache *cache)
{
	file_close(&cache->lock_fd);
	file_close(&cache->fd);
}

int cache_check_space(const struct cache *cache, uint64_t bytes)
{
	struct statvfs space;

	/* A file system without a size reports no blocks. */
	if (fstatvfs(cache->lock_fd, &space) < 0 || !space.f_blocks)
		return 0;

	const uint64_t spared_bytes = min_u64(FREE_BYTES, (uint64_t)space.f_blocks * space.f_frsize / FREE_SHARE);
	return (uint64_t)space.f_bavail * space.f_frsize >= bytes + spared_bytes ? 0 : -ENOSPC;
}

/* With the lock held. Leaves draft->fd negative on failure. */
static void begin_draft(const struct cache *cache, struct cache_draft *draft)
{
	int drafts_fd = folder_make(cache->fd, DRAFTS);
	uint32_t number = 0;

	do
		snprintf(draft->name, sizeof(draft->name), "%" PRIu32, number++);
	while (drafts_fd >= 0 && folder_has(drafts_fd, draft->name));
	draft->fd = drafts_fd < 0 ? drafts_fd : folder_make(drafts_fd, draft->name);
	if (draft->fd >= 0)
		flock(draft->fd, LOCK_EX | LOCK_NB);
	file_close(&drafts_fd);
}

int cache_draft_add(const struct cache *cache, struct cache_draft *draft, const char *item)
{
	if (draft->fd < 0) {
		cache_lock(cache);
		begin_draft(cache, draft);
		cache_unlock(cache);
	}
	return draft->fd < 0 ? draft->fd : folder_open_file(draft->fd, ".", item, O_RDWR | O_CREAT | O_EXCL);
}

/* A published draft's name may be another's by now. */
static bool has_its_name(int drafts_fd, const struct cache_draft *draft)
{
	struct stat named, opened;

	return fstatat(drafts_fd, draft->name, &named, AT_SYMLINK_NOFOLLOW) == 0 && fstat(draft->fd, &opened) == 0 &&
	       named.st_ino == opened.st_ino;
}

void cache_draft_close(const struct cache *cache, struct cache_draft *draft)
{
	int drafts_fd = draft->fd < 0 ? -1 : folder_open(cache->fd, DRAFTS);

	if (drafts_fd >= 0 && has_its_name(drafts_fd, draft))
		folder_remove(drafts_fd, draft->name);
	file_close(&drafts_fd);
	file_close(&draft->fd);
}

static const char *parent_of(bool is_kernel)
{
	return is_kernel ? STORE_KERNELS : STORE_BINARIES;
}

static const char *own_path(const char *key, bool is_kernel, char path[static SHORT_PATH_BYTES])
{
	snprintf(path, SHORT_PATH_BYTES, "%s/%s", parent_of(is_kernel), key);
	return path;
}

static const char *links_path(const char *key, char path[static SHORT_PATH_BYTES])
{
	snprintf(path, SHORT_PATH_BYTES, STORE_LINKS "/%.2s", key);
	return path;
}

/* The path from the cache's root that the link gives, or NULL. */
static const char *read_link(int links_fd, const char *key, char target[static PATH_MAX])
{
	const ssize_t length = readlinkat(links_fd, key + 2, target, PATH_MAX - 1);

	if (length < 0)
		return NULL;
	target[length] = '\0';
	return strncmp(target, TO_ROOT, strlen(TO_ROOT)) == 0 ? target + strlen(TO_ROOT) : NULL;
}

/* It replaces a link that leads to no entry. */
static int make_link(const struct cache *cache, const char *key, bool is_kernel)
{
	char path[SHORT_PATH_BYTES], target[sizeof(TO_ROOT) + SHORT_PATH_BYTES];
	int links_fd = folder_make(cache->fd, links_path(key, path));
	struct stat status;

	if (links_fd < 0)
		return links_fd;
	if (fstatat(links_fd, key + 2, &status, AT_SYMLINK_NOFOLLOW) == 0 && S_ISLNK(status.st_mode))
		unlinkat(links_fd, key + 2, 0);
	snprintf(target, sizeof(target), TO_ROOT "%s", own_path(key, is_kernel, path));

	const int rc = symlinkat(target, links_fd, key + 2) < 0 ? -errno : 0;
	file_close(&links_fd);
	return rc;
}

static int open_by_link(const struct cache *cache, const char *key)
{
	char path[SHORT_PATH_BYTES], target[PATH_MAX];
	int links_fd = folder_open(cache->fd, links_path(key, path));

	if (links_fd < 0)
		return links_fd;

	const char *linked = read_link(links_fd, key, target);
	const int fd = linked ? folder_open(cache->fd, linked) : folder_open(links_fd, key + 2);
	file_close(&links_fd);
	return fd == -ELOOP || fd == -ENOTDIR ? -ENOENT : fd;
}

int cache_find(const struct cache *cache, const char *key, bool is_kernel)
{
	char path[SHORT_PATH_BYTES];
	int fd = open_by_link(cache, key);

	if (fd != -ENOENT)
		return fd;
	/* A recorder may have been killed before it made the link. */
	fd = folder_open(cache->fd, own_path(key, is_kernel, path));

	const int rc = fd < 0 ? fd : make_link(cache, key, is_kernel);
	if (rc < 0)
		file_close(&fd);
	return rc < 0 ? rc : fd;
}

static int move(const struct cache *cache, const char *from, const char *from_name, const char *to, const char *to_name)
{
	int from_fd = folder_open(cache->fd, from);
	int to_fd = from_fd < 0 ? from_fd : folder_make(cache->fd, to);
	int rc = to_fd;

	if (to_fd >= 0)
		rc = renameat(from_fd, from_name, to_fd, to_name) < 0 ? -errno : 0;
	file_close(&from_fd);
	file_close(&to_fd);
	return rc;
}

int cache_publish(const struct cache *cache, const struct cache_draft *draft, const char *key, bool is_kernel,
		  int entry_fd)
{
	if (entry_fd < 0) {
		const int rc = move(cache, DRAFTS, draft->name, parent_of(is_kernel), key);

		return rc < 0 ? rc : make_link(cache, key, is_kernel);
	}
	for (const char *const *item = item_names; *item; item++)
		if (renameat(draft->fd, *item, entry_fd, *item) < 0 && errno != ENOENT)
			return -errno;
	return 0;
}

static int open_own(const struct cache *cache, const char *key, bool *is_kernel)
{
	char path[SHORT_PATH_BYTES];

	*is_kernel = !folder_has(cache->fd, own_path(key, false, path));
	return folder_open(cache->fd, own_path(key, *is_kernel, path));
}

uint64_t cache_entry_bytes(const struct cache *cache, const char *key)
{
	bool is_kernel;
	int fd = open_own(cache, key, &is_kernel);
	const uint64_t bytes = fd < 0 ? 0 : folder_bytes(fd);

	file_close(&fd);
	return bytes;
}

/*
 * perf record adds a file called "probes" to each entry that it needs, apart from the kernel's. So that one is taken to
 * be needed if perf has left anything in the cache's root.
 */
static bool is_used_by_perf(const struct cache *cache, int entry_fd, bool is_kernel)
{
	static const char *const own_names[] = { STORE_LINKS, STORE_OWN, STORE_KERNELS, "lost+found", NULL };

	return folder_has_others(entry_fd, item_names) || (is_kernel && folder_has_others(cache->fd, own_names));
}

static void remove_link(const struct cache *cache, const char *key, bool is_kernel)
{
	char path[SHORT_PATH_BYTES], target[PATH_MAX];
	int links_fd = folder_open(cache->fd, links_path(key, path));
	const char *linked = links_fd < 0 ? NULL : read_link(links_fd, key, target);

	if (linked && strcmp(linked, own_path(key, is_kernel, path)) == 0)
		unlinkat(links_fd, key + 2, 0);
	file_close(&links_fd);
}

void cache_delete(const struct cache *cache, const char *key)
{
	bool is_kernel;
	int fd = open_own(cache, key, &is_kernel);
	const bool is_free = fd >= 0 && !is_used_by_perf(cache, fd, is_kernel);

	file_close(&fd);
	if (!is_free)
		return;
	remove_link(cache, key, is_kernel);
	fd = folder_open(cache->fd, parent_of(is_kernel));
	if (fd >= 0)
		folder_remove(fd, key);
	file_close(&fd);
}
