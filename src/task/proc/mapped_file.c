#include "task/proc/mapped_file.h"

#include "base/system/file.h"
#include "base/system/resource_error.h"

#include <fcntl.h>
#include <inttypes.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#define PROC_PATH_BYTES 80

/* What fails here gives a shortage, or else -ENOENT: this way does not lead to the file. */
static int failure(void)
{
	return resource_error_or(-errno, -ENOENT);
}

/* Opening a FIFO can block and opening a device can act, so look first, and then open what was looked at. */
static int open_if_regular(int handle)
{
	char link[PROC_PATH_BYTES];
	struct stat status;
	int fd = -ENOENT;

	if (handle < 0)
		return failure();
	snprintf(link, sizeof(link), "/proc/self/fd/%d", handle);
	if (fstat(handle, &status) < 0) {
		fd = failure();
	} else if (S_ISREG(status.st_mode)) {
		fd = open(link, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
		if (fd < 0)
			fd = failure();
	}
	close(handle);
	return fd;
}

int mapped_file_open_path(uint32_t tid, const char *path)
{
	const struct open_how how = { .flags = O_PATH | O_CLOEXEC, .resolve = RESOLVE_IN_ROOT | RESOLVE_NO_SYMLINKS };
	char root_path[PROC_PATH_BYTES] = "/";

	if (tid)
		snprintf(root_path, sizeof(root_path), "/proc/%" PRIu32 "/root", tid);

	const int root = open(root_path, O_PATH | O_CLOEXEC | O_DIRECTORY);
	if (root < 0)
		return failure();

	/* The kernel gives a mapping's path with its links resolved. Before Linux 5.6, only the inode is a guard. */
	int handle = (int)syscall(SYS_openat2, root, path, &how, sizeof(how));
	if (handle < 0 && (errno == ENOSYS || errno == EPERM))
		handle = openat(root, path + strspn(path, "/"), O_PATH | O_CLOEXEC | O_NOFOLLOW);

	const int fd = open_if_regular(handle);
	close(root);
	return fd;
}

static int keep_if_confirmed(int fd, const struct binary_id *id)
{
	const int rc = fd < 0 ? fd : binary_id_confirm(id, fd);

	if (rc == 0)
		return fd;
	file_close(&fd);
	return rc;
}

int mapped_file_open(const struct binary_id *id, const char *path, const struct mapped_place *place)
{
	char link[PROC_PATH_BYTES];

	snprintf(link, sizeof(link), "/proc/%" PRIu32 "/map_files/%" PRIx64 "-%" PRIx64, place->tid, place->start,
		 place->end);

	int fd = keep_if_confirmed(open_if_regular(open(link, O_PATH | O_CLOEXEC)), id);
	if (fd == -ENOENT)
		fd = keep_if_confirmed(mapped_file_open_path(place->tid, path), id);
	if (fd == -ENOENT)
		fd = keep_if_confirmed(mapped_file_open_path(0, path), id);
	/* A deleted program is within anybody's reach, though a deleted library is not. */
	snprintf(link, sizeof(link), "/proc/%" PRIu32 "/exe", place->tid);
	if (fd == -ENOENT)
		fd = keep_if_confirmed(open_if_regular(open(link, O_PATH | O_CLOEXEC)), id);
	for (size_t i = 0; fd == -ENOENT && i < MAPPED_FILE_ANCESTORS && place->ancestors[i]; i++)
		fd = keep_if_confirmed(mapped_file_open_path(place->ancestors[i], path), id);
	return fd;
}
