#include "io/read/temporary.h"

#include "base/container/buf.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/statvfs.h>
#include <unistd.h>

#define FREE_BYTES (256 * MIB)
#define FREE_SHARE 8

/* For a file system without O_TMPFILE. The name exists only while the file is empty. */
static int create_and_unlink(const char *folder)
{
	struct buf path = { 0 };
	int fd = -ENOMEM;

	buf_printf(&path, "%s/perf.data.XXXXXX", folder);
	if (!path.failed) {
		fd = mkostemp((char *)path.data, O_CLOEXEC);
		if (fd < 0)
			fd = -errno;
		else
			unlink(buf_text(&path));
	}
	buf_free(&path);
	return fd;
}

int temporary_create(void)
{
	const char *named = getenv("TMPDIR"), *folder = named && *named ? named : "/tmp";
	const int fd = open(folder, O_TMPFILE | O_EXCL | O_RDWR | O_CLOEXEC, 0600);

	return fd >= 0 ? fd : create_and_unlink(folder);
}

int temporary_check_space(int fd, uint64_t bytes)
{
	struct statvfs space;

	/* A file system without a size reports no blocks. */
	if (fstatvfs(fd, &space) < 0 || !space.f_blocks)
		return 0;

	const uint64_t spared_bytes = min_u64(FREE_BYTES, (uint64_t)space.f_blocks * space.f_frsize / FREE_SHARE);
	return sub_or_zero((uint64_t)space.f_bavail * space.f_frsize, spared_bytes) >= bytes ? 0 : -ENOSPC;
}
