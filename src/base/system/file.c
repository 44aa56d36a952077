#include "base/system/file.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#define FD_PATH_BYTES 32
#define NO_REPLACE 1 /* RENAME_NOREPLACE */

static int read_to_end(int fd, struct buf *out)
{
	uint8_t block[16384];

	for (;;) {
		const ssize_t size = read(fd, block, sizeof(block));

		if (size < 0 && errno == EINTR)
			continue;
		if (size < 0)
			return -errno;
		buf_append(out, block, (size_t)size);
		if (out->failed)
			return -ENOMEM;
		if (size == 0)
			return 0;
	}
}

int file_read_at(int dir_fd, const char *path, struct buf *out)
{
	const int fd = openat(dir_fd, path, O_RDONLY | O_CLOEXEC);

	if (fd < 0)
		return -errno;

	const int rc = read_to_end(fd, out);
	close(fd);
	return rc;
}

int file_read(const char *path, struct buf *out)
{
	return file_read_at(AT_FDCWD, path, out);
}

int file_read_number(const char *path, int64_t *out)
{
	struct buf text = { 0 };
	int rc = file_read(path, &text);

	if (rc == 0) {
		char *end;
		const int64_t value = strtoll(buf_text(&text), &end, 10);

		if (end == buf_text(&text))
			rc = -EINVAL;
		else
			*out = value;
	}
	buf_free(&text);
	return rc;
}

int file_write_all(int fd, const void *bytes, size_t size)
{
	for (size_t done = 0; done < size;) {
		const ssize_t written = write(fd, (const uint8_t *)bytes + done, size - done);

		if (written < 0 && errno != EINTR)
			return -errno;
		if (written > 0)
			done += (size_t)written;
	}
	return 0;
}

int file_copy(int from_fd, int to_fd)
{
	for (off_t offset = 0;;) {
		const ssize_t size = sendfile(to_fd, from_fd, &offset, GIB);

		if (size == 0)
			return 0;
		if (size < 0 && errno != EINTR)
			return -errno;
	}
}

int file_open_entry(int dir_fd, const char *name)
{
	const int fd = openat(dir_fd, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);

	return fd < 0 ? -errno : fd;
}

int file_list(int dir_fd, void (*visit)(void *context, const char *name), void *context)
{
	int fd = openat(dir_fd, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	DIR *folder = fd < 0 ? NULL : fdopendir(fd);

	if (!folder) {
		const int code = errno;

		file_close(&fd);
		return -code;
	}
	for (;;) {
		errno = 0;

		const struct dirent *entry = readdir(folder);
		if (!entry)
			break;
		visit(context, entry->d_name);
	}

	const int code = errno;
	closedir(folder);
	return -code;
}

int file_rename_if_free(int dir_fd, const char *old_name, const char *name)
{
	struct stat entry;

	if (syscall(SYS_renameat2, dir_fd, old_name, dir_fd, name, NO_REPLACE) == 0)
		return 0;
	if (errno != EINVAL && errno != ENOSYS)
		return -errno;
	/* Network file systems have no such rename. */
	if (fstatat(dir_fd, name, &entry, AT_SYMLINK_NOFOLLOW) == 0)
		return -EEXIST;
	return renameat(dir_fd, old_name, dir_fd, name) < 0 ? -errno : 0;
}

static const char *path_of_fd(int fd, char path[static FD_PATH_BYTES])
{
	snprintf(path, FD_PATH_BYTES, "/proc/self/fd/%d", fd);
	return path;
}

int file_path_of(int fd, char path[static PATH_MAX])
{
	char link[FD_PATH_BYTES];
	const ssize_t length = readlink(path_of_fd(fd, link), path, PATH_MAX);

	if (length < 0)
		return -errno;
	if (length == PATH_MAX)
		return -ENAMETOOLONG;
	path[length] = '\0';
	return 0;
}

int file_create_nameless(int dir_fd, const char *folder)
{
	char path[FD_PATH_BYTES];
	const int fd = openat(dir_fd, folder, O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);

	if (fd < 0)
		return -errno;
	if (access(path_of_fd(fd, path), F_OK) == 0)
		return fd;
	close(fd);
	return -EOPNOTSUPP;
}

int file_give_name(int fd, int dir_fd, const char *path)
{
	char from[FD_PATH_BYTES];

	return linkat(AT_FDCWD, path_of_fd(fd, from), dir_fd, path, AT_SYMLINK_FOLLOW) < 0 ? -errno : 0;
}

const char *file_name_of(const char *path)
{
	const char *slash = strrchr(path, '/');

	return slash ? slash + 1 : path;
}

int file_folder_of(const char *path, char folder[static PATH_MAX])
{
	const int length = snprintf(folder, PATH_MAX, "%.*s.", (int)(file_name_of(path) - path), path);

	return length < PATH_MAX ? 0 : -ENAMETOOLONG;
}

void file_close(int *fd)
{
	if (*fd >= 0)
		close(*fd);
	*fd = -1;
}
