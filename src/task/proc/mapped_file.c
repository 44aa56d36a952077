#include "task/proc/mapped_file.h"

#include "base/system/file.h"
#include "base/system/resource_error.h"
#include "task/proc/text.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <linux/fs.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <unistd.h>

/* What fails here gives a shortage, or else -ENOENT: this way does not lead to the file. */
static int failure(void)
{
	return resource_error_or(-errno, -ENOENT);
}

/* Opening a FIFO can block and opening a device can act, so look first, and then open what was looked at. */
static int open_regular(const char *path, struct stat *status)
{
	const int handle = open(path, O_PATH | O_CLOEXEC);
	char link[32];
	int fd = -ENOENT;

	if (handle < 0)
		return failure();
	snprintf(link, sizeof(link), "/proc/self/fd/%d", handle);
	if (fstat(handle, status) < 0) {
		fd = failure();
	} else if (S_ISREG(status->st_mode)) {
		fd = open(link, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
		if (fd < 0)
			fd = failure();
	}
	close(handle);
	return fd;
}

/* On btrfs and overlayfs, stat() gives other numbers than a mapping does. Mapping the file gives comparable ones. */
static int compare_by_mapping(int fd, const union mapped_file_id *file)
{
	void *page = mmap(NULL, 1, PROT_READ, MAP_PRIVATE, fd, 0);
	struct buf text = { 0 };
	struct proc_map map;
	bool same = false;

	if (page == MAP_FAILED)
		return failure();

	const int rc = file_read("/proc/self/maps", &text);
	if (rc == 0)
		for (char *cursor = (char *)text.data, *line; (line = proc_next_line(&cursor));)
			if (proc_parse_map(line, &map) && map.start == (uintptr_t)page)
				same = map.inode == file->inode && map.major == file->major && map.minor == file->minor;
	munmap(page, 1);
	buf_free(&text);
	return same ? 0 : resource_error_or(rc, -ENOENT);
}

/* A file that replaces a deleted one often gets its inode number. A scan cannot know the generation, and gives 0. */
static bool is_other_generation(int fd, uint64_t generation)
{
	uint32_t version[2] = { 0 }; /* declared as a long, filled in as an int */

	return generation && syscall(SYS_ioctl, fd, FS_IOC_GETVERSION, version) == 0 && version[0] != generation;
}

static int compare(int fd, const struct stat *status, const union mapped_file_id *file)
{
	if (is_other_generation(fd, file->generation))
		return -ENOENT;
	if (status->st_ino == file->inode && status->st_dev == makedev(file->major, file->minor))
		return 0;
	return compare_by_mapping(fd, file);
}

static int open_if_mapped(const char *path, const union mapped_file_id *file)
{
	struct stat status;
	int fd = open_regular(path, &status);
	const int rc = fd < 0 ? fd : compare(fd, &status, file);

	if (rc == 0)
		return fd;
	file_close(&fd);
	return rc;
}

int mapped_file_build_id(const struct record_mmap2 *map, const char *path, struct build_id *out)
{
	char way[PATH_MAX + 32];

	/* Through the process's own root; by the mapping, which finds deleted files but needs privilege; as it is. */
	snprintf(way, sizeof(way), "/proc/%" PRIu32 "/root%s", map->tid, path);
	int fd = open_if_mapped(way, &map->file);
	if (fd == -ENOENT) {
		snprintf(way, sizeof(way), "/proc/%" PRIu32 "/map_files/%" PRIx64 "-%" PRIx64, map->tid, map->start,
			 map->start + map->length);
		fd = open_if_mapped(way, &map->file);
	}
	if (fd == -ENOENT)
		fd = open_if_mapped(path, &map->file);

	const int rc = fd < 0 ? fd : build_id_from_fd(fd, out);
	file_close(&fd);
	return rc;
}
