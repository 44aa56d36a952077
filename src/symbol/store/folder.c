#include "symbol/store/folder.h"

#include "base/system/file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#define LINKS_MAX 40
#define FOLDER_FLAGS (O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)

/* A path that is being resolved. */
struct walk {
	int fd;
	char rest[PATH_MAX];
	uint32_t links;
	bool in_own_parent;
};

static int open_at(int fd, const char *name, int flags)
{
	const int opened = openat(fd, name, flags, 0600);

	return opened < 0 ? -errno : opened;
}

static bool is_own(int fd)
{
	struct stat status;

	return fstat(fd, &status) == 0 && status.st_uid == geteuid();
}

/* Takes the descriptor, or passes on a failure. An access list that lets another user write shows in the group bit. */
static int keep_if_private(int fd)
{
	struct stat status;

	if (fd < 0 ||
	    (fstat(fd, &status) == 0 && status.st_uid == geteuid() && !(status.st_mode & (S_IWGRP | S_IWOTH))))
		return fd;
	close(fd);
	return -EPERM;
}

static int make_and_open(int fd, const char *name, int flags)
{
	return mkdirat(fd, name, 0700) < 0 && errno != EEXIST ? -errno : open_at(fd, name, flags);
}

/* Moves the first name of *path to `name`. It is empty at the end. */
static int take_name(const char **path, char name[static NAME_MAX + 1])
{
	const char *start = *path + strspn(*path, "/");
	const size_t length = strcspn(start, "/");

	if (length > NAME_MAX)
		return -ENAMETOOLONG;
	memcpy(name, start, length);
	name[length] = '\0';
	*path = start + length + strspn(start + length, "/");
	return 0;
}

static int read_trusted_link(int folder_fd, const char *name, char target[static PATH_MAX])
{
	int fd = open_at(folder_fd, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
	struct stat status;
	int rc = 0;

	if (fd < 0)
		return fd;
	memset(target, 0, PATH_MAX);
	if (fstat(fd, &status) < 0 || !S_ISLNK(status.st_mode))
		rc = -ENOTDIR;
	else if (status.st_uid != 0 && status.st_uid != geteuid())
		rc = -ELOOP;
	else if (readlinkat(fd, "", target, PATH_MAX - 1) < 0)
		rc = -errno;
	file_close(&fd);
	return rc;
}

/* Returns the folder to go on from. `after` is what follows the link in walk->rest. */
static int follow_link(struct walk *walk, const char *name, const char *after)
{
	char target[PATH_MAX];
	const int rc = ++walk->links > LINKS_MAX ? -ELOOP : read_trusted_link(walk->fd, name, target);

	if (rc < 0)
		return rc;

	const size_t length = strlen(target), after_bytes = strlen(after) + 1;
	if (length + 1 + after_bytes > sizeof(walk->rest))
		return -ENAMETOOLONG;
	memmove(walk->rest + length + 1, after, after_bytes);
	memcpy(walk->rest, target, length);
	walk->rest[length] = '/';
	return open_at(walk->fd, target[0] == '/' ? "/" : ".", O_PATH | FOLDER_FLAGS);
}

static int take_step(struct walk *walk)
{
	const char *after = walk->rest;
	char name[NAME_MAX + 1];
	int fd = take_name(&after, name);

	if (fd < 0)
		return fd;
	fd = open_at(walk->fd, *name ? name : ".", O_PATH | FOLDER_FLAGS);
	if (fd == -ENOTDIR || fd == -ELOOP)
		return follow_link(walk, name, after);
	if (fd == -ENOENT && !*after)
		fd = walk->in_own_parent && !is_own(walk->fd) ? -EPERM
							      : make_and_open(walk->fd, name, O_PATH | FOLDER_FLAGS);
	memmove(walk->rest, after, strlen(after) + 1);
	return fd;
}

int folder_open_root(const char *path, bool in_own_parent)
{
	struct walk walk = { .in_own_parent = in_own_parent };

	if (snprintf(walk.rest, sizeof(walk.rest), "%s", path) >= PATH_MAX)
		return -ENAMETOOLONG;
	walk.fd = open_at(AT_FDCWD, path[0] == '/' ? "/" : ".", O_PATH | FOLDER_FLAGS);
	while (walk.fd >= 0 && *walk.rest) {
		const int next = take_step(&walk);

		close(walk.fd);
		walk.fd = next;
	}
	return keep_if_private(walk.fd);
}

static int open_child(int fd, const char *name, bool creates)
{
	struct stat status;
	int child = strcmp(name, "..") == 0 ? -ELOOP : open_at(fd, name, O_RDONLY | FOLDER_FLAGS);

	if (child == -ENOENT && creates)
		child = make_and_open(fd, name, O_RDONLY | FOLDER_FLAGS);
	if (child == -ENOTDIR && fstatat(fd, name, &status, AT_SYMLINK_NOFOLLOW) == 0 && S_ISLNK(status.st_mode))
		return -ELOOP;
	return keep_if_private(child);
}

static int descend(int parent_fd, const char *path, bool creates)
{
	char name[NAME_MAX + 1];
	int fd = -1;

	do {
		const int rc = take_name(&path, name);
		const int next = rc < 0 ? rc : open_child(fd < 0 ? parent_fd : fd, name, creates);

		file_close(&fd);
		fd = next;
	} while (fd >= 0 && *path);
	return fd;
}

int folder_open(int parent_fd, const char *path)
{
	return descend(parent_fd, path, false);
}

int folder_make(int parent_fd, const char *path)
{
	return descend(parent_fd, path, true);
}

int folder_open_file(int parent_fd, const char *folder, const char *name, int flags)
{
	int folder_fd = descend(parent_fd, folder, flags & O_CREAT);
	const int fd =
		folder_fd < 0 ? folder_fd : open_at(folder_fd, name, flags | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);

	file_close(&folder_fd);
	return fd;
}

bool folder_unlink(int parent_fd, const char *folder, const char *name, int flags)
{
	int fd = folder_open(parent_fd, folder);
	const bool done = fd >= 0 && unlinkat(fd, name, flags) == 0;

	file_close(&fd);
	return done;
}

bool folder_has(int fd, const char *path)
{
	struct stat status;

	return fstatat(fd, path, &status, AT_SYMLINK_NOFOLLOW) == 0;
}

struct search {
	const char *const *names;
	bool found_other;
};

static void compare_name(void *context, const char *name)
{
	struct search *search = context;
	bool is_known = strcmp(name, ".") == 0 || strcmp(name, "..") == 0;

	for (const char *const *known = search->names; *known; known++)
		is_known |= strcmp(name, *known) == 0;
	search->found_other |= !is_known;
}

bool folder_has_others(int fd, const char *const *names)
{
	struct search search = { .names = names };

	return file_list(fd, compare_name, &search) < 0 || search.found_other;
}

struct sum {
	int fd;
	uint64_t bytes;
};

static void add_size(void *context, const char *name)
{
	struct sum *sum = context;
	struct stat status;

	if (fstatat(sum->fd, name, &status, AT_SYMLINK_NOFOLLOW) == 0 && S_ISREG(status.st_mode))
		sum->bytes += (uint64_t)status.st_size;
}

uint64_t folder_bytes(int fd)
{
	struct sum sum = { .fd = fd };

	file_list(fd, add_size, &sum);
	return sum.bytes;
}

static void remove_file(void *fd, const char *name)
{
	unlinkat(*(const int *)fd, name, 0);
}

void folder_remove(int parent_fd, const char *name)
{
	int fd = folder_open(parent_fd, name);

	if (fd >= 0)
		file_list(fd, remove_file, &fd);
	file_close(&fd);
	unlinkat(parent_fd, name, AT_REMOVEDIR);
}
