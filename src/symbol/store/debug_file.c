#include "symbol/store/debug_file.h"

#include "base/system/file.h"
#include "symbol/store/elf_parts.h"
#include "task/proc/mapped_file.h"
#include "task/store_layout.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

#define DEBUG_ROOT "/usr/lib/debug"

struct search {
	const struct binary_id *id;
	struct elf_parts copy;
	int sampled_fd;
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
static int open_by_build_id(const struct search *search, const struct build_id *key)
{
	char text[STORE_KEY_BYTES], path[sizeof(DEBUG_ROOT) + 2 * STORE_KEY_BYTES], resolved[PATH_MAX];

	store_key_text(key, text);
	snprintf(path, sizeof(path), DEBUG_ROOT "/.build-id/%.2s/%s.debug", text, text + 2);
	return realpath(path, resolved) ? keep_if_useful(search, mapped_file_open_path(0, resolved)) : -1;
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
static bool is_at_path(int fd, const char *path)
{
	char found[PATH_MAX];

	return file_path_of(fd, found) == 0 && strcmp(found, path) == 0;
}

static int open_by_link(const struct search *search, const char *path)
{
	static const struct {
		const char *root, *subfolder;
	} places[] = { { "", "" }, { "", ".debug/" }, { DEBUG_ROOT, "" } };
	int fd = -1;

	for (size_t i = 0; fd < 0 && i < ARRAY_SIZE(places); i++) {
		struct buf candidate = { 0 };

		buf_printf(&candidate, "%s%.*s%s%s", places[i].root, (int)(file_name_of(path) - path), path,
			   places[i].subfolder, search->copy.debug_link);
		fd = candidate.failed ? -1 : mapped_file_open_path(0, buf_text(&candidate));
		if (fd >= 0 && (!is_at_path(fd, buf_text(&candidate)) || !is_open_to_owner(search, fd)))
			file_close(&fd);
		fd = keep_if_useful(search, fd);
		buf_free(&candidate);
	}
	return fd;
}

int debug_file_open(const struct binary_id *id, int copy_fd, int sampled_fd, const char *path)
{
	const struct search search = { id, elf_parts_read(copy_fd), sampled_fd };
	struct build_id key;

	if (!binary_id_key(id, &key) || build_id_is_stand_in(&key) || (search.copy.has_symtab && search.copy.has_dwarf))
		return -1;

	int fd = open_by_build_id(&search, &key);
	if (fd < 0 && search.copy.debug_link[0] && is_file_path(path))
		fd = open_by_link(&search, path);
	if (fd < 0 && sampled_fd >= 0)
		fd = keep_if_useful(&search, fcntl(sampled_fd, F_DUPFD_CLOEXEC, 0));
	return fd;
}
