#include "symbol/store/debug_file.h"

#include "base/system/file.h"
#include "symbol/store/elf_parts.h"
#include "task/store_layout.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

struct search {
	const struct binary_id *id;
	struct elf_parts copy;
	int sampled_fd;
	const char *path;
	char by_build_id[sizeof(DEBUG_ROOT) + 2 * STORE_KEY_BYTES];
};

/* What decides which files a process sees. */
struct view {
	struct stat root, mounts;
};

static bool adds_a_part(const struct search *search, int fd)
{
	const struct elf_parts parts = elf_parts_read(fd);

	return (parts.has_symtab && !search->copy.has_symtab) || (parts.has_dwarf && !search->copy.has_dwarf);
}

/* Takes the descriptor. */
static int keep_if_useful(const struct search *search, int fd)
{
	if (fd >= 0 && (binary_id_confirm_copy(search->id, fd) < 0 || !adds_a_part(search, fd)))
		file_close(&fd);
	return fd;
}

/* Some distributions make these names links, and only root can. */
static int open_own_by_build_id(const struct search *search)
{
	char resolved[PATH_MAX];

	return realpath(search->by_build_id, resolved) ? keep_if_useful(search, mapped_file_open_path(0, resolved))
						       : -1;
}

static bool is_open_to_owner(const struct search *search, int fd)
{
	struct stat status, sampled;

	if (fstat(fd, &status) < 0)
		return false;
	return (status.st_mode & S_IROTH) ||
	       (search->sampled_fd >= 0 && fstat(search->sampled_fd, &sampled) == 0 && sampled.st_uid == status.st_uid);
}

/* Without openat2(), as under the systemd unit, opening follows links in the path's folders. */
static bool is_at_path(int fd, uint32_t tid, const char *path)
{
	char found[PATH_MAX], link[32], root[PATH_MAX];

	snprintf(link, sizeof(link), "/proc/%" PRIu32 "/root", tid);

	const ssize_t got = tid ? readlink(link, root, sizeof(root)) : 0;
	const size_t length = got > 1 ? (size_t)got : 0;
	return file_path_of(fd, found) == 0 && strncmp(found, root, length) == 0 && strcmp(found + length, path) == 0;
}

/* Under a process's root or, with tid 0, our own. */
static int open_chosen(const struct search *search, uint32_t tid, const char *path)
{
	int fd = mapped_file_open_path(tid, path);

	if (fd >= 0 && (!is_at_path(fd, tid, path) || !is_open_to_owner(search, fd)))
		file_close(&fd);
	return keep_if_useful(search, fd);
}

static int open_by_link(const struct search *search, uint32_t tid)
{
	static const struct {
		const char *root, *subfolder;
	} places[] = { { "", "" }, { "", ".debug/" }, { DEBUG_ROOT, "" } };
	const char *path = search->path;
	int fd = -1;

	for (size_t i = 0; fd < 0 && i < ARRAY_SIZE(places) && search->copy.debug_link[0] && is_file_path(path); i++) {
		struct buf candidate = { 0 };

		buf_printf(&candidate, "%s%.*s%s%s", places[i].root, (int)(file_name_of(path) - path), path,
			   places[i].subfolder, search->copy.debug_link);
		fd = candidate.failed ? -1 : open_chosen(search, tid, buf_text(&candidate));
		buf_free(&candidate);
	}
	return fd;
}

static bool read_view(uint32_t tid, struct view *out)
{
	char root[32], mounts[32];

	snprintf(root, sizeof(root), "/proc/%" PRIu32 "/root", tid);
	snprintf(mounts, sizeof(mounts), "/proc/%" PRIu32 "/ns/mnt", tid);
	return stat(root, &out->root) == 0 && stat(mounts, &out->mounts) == 0;
}

static bool is_same_view(const struct view *a, const struct view *b)
{
	return a->root.st_dev == b->root.st_dev && a->root.st_ino == b->root.st_ino &&
	       a->mounts.st_ino == b->mounts.st_ino;
}

/* The process may have gone while its container has not. */
static int open_in_container(const struct search *search, const struct mapped_place *place)
{
	struct view own = { 0 }, last = { 0 }, view;
	int fd = -1;

	read_view((uint32_t)getpid(), &own);
	for (size_t i = 0; fd < 0 && i <= MAPPED_FILE_ANCESTORS; i++) {
		const uint32_t tid = i ? place->ancestors[i - 1] : place->tid;

		if (!tid || !read_view(tid, &view) || is_same_view(&view, &own) || is_same_view(&view, &last))
			continue;
		last = view;
		fd = open_chosen(search, tid, search->by_build_id);
		if (fd < 0)
			fd = open_by_link(search, tid);
	}
	return fd;
}

int debug_file_open(const struct sampled_binary *binary, int copy_fd)
{
	struct search search = { &binary->id, elf_parts_read(copy_fd), binary->fd, binary->path, "" };
	char text[STORE_KEY_BYTES];
	struct build_id key;

	if (!binary_id_key(search.id, &key) || build_id_is_stand_in(&key) ||
	    (search.copy.has_symtab && search.copy.has_dwarf))
		return -1;
	store_key_text(&key, text);
	snprintf(search.by_build_id, sizeof(search.by_build_id), DEBUG_ROOT "/.build-id/%.2s/%s.debug", text, text + 2);

	int fd = open_own_by_build_id(&search);
	if (fd < 0)
		fd = open_by_link(&search, 0);
	if (fd < 0)
		fd = open_in_container(&search, &binary->place);
	if (fd < 0 && binary->fd >= 0)
		fd = keep_if_useful(&search, fcntl(binary->fd, F_DUPFD_CLOEXEC, 0));
	return fd;
}
