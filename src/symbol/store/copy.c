#include "symbol/store/copy.h"

#include "base/system/resource_error.h"
#include "symbol/store/elf_parts.h"

#include <sys/sendfile.h>
#include <unistd.h>

#define STEP_BYTES (8 * MIB)

/* Returns how many bytes it copied, or a negative errno. */
static ssize_t copy_step(int from_fd, int to_fd, off_t offset, size_t size)
{
	off_t from = offset, to = offset;
	ssize_t copied = copy_file_range(from_fd, &from, to_fd, &to, size, 0);

	/* It fails between most pairs of file systems. */
	if (copied <= 0)
		copied = lseek(to_fd, offset, SEEK_SET) < 0 ? -1 : sendfile(to_fd, from_fd, &offset, size);
	return copied < 0 ? -errno : copied;
}

static int copy_range(int from_fd, int to_fd, off_t offset, off_t end, const _Atomic bool *stopping)
{
	while (offset < end) {
		if (atomic_load_explicit(stopping, memory_order_relaxed)) /* it guards no data */
			return -ECANCELED;

		const ssize_t copied = copy_step(from_fd, to_fd, offset, min_u64((uint64_t)(end - offset), STEP_BYTES));
		if (copied <= 0)
			return copied < 0 ? (int)copied : -ESTALE;
		offset += copied;
	}
	return 0;
}

/* Seeking moves an offset that others share, but they all use pread(). */
static int copy_data(int from_fd, int to_fd, off_t size, const _Atomic bool *stopping)
{
	for (off_t offset = 0; offset < size;) {
		const off_t data = lseek(from_fd, offset, SEEK_DATA);

		if (data < 0 && errno == ENXIO)
			break;

		const off_t start = data > offset ? data : offset, hole = lseek(from_fd, start, SEEK_HOLE);
		offset = hole > start && hole < size ? hole : size;

		const int rc = copy_range(from_fd, to_fd, start, offset, stopping);
		if (rc < 0)
			return rc;
	}
	return ftruncate(to_fd, size) < 0 ? -errno : 0;
}

/* The time of change says nothing here, as deleting the file moves it too. */
static bool is_unchanged(int fd, const struct stat *before)
{
	struct stat now;

	return fstat(fd, &now) == 0 && now.st_size == before->st_size && now.st_mtim.tv_sec == before->st_mtim.tv_sec &&
	       now.st_mtim.tv_nsec == before->st_mtim.tv_nsec;
}

int copy_binary(const struct binary_id *id, int from_fd, const struct stat *before, int to_fd,
		const _Atomic bool *stopping)
{
	int rc = copy_data(from_fd, to_fd, before->st_size, stopping);

	if (rc < 0)
		return rc;
	rc = binary_id_confirm(id, from_fd);
	if (rc == 0)
		rc = binary_id_confirm_copy(id, to_fd);
	if (rc < 0)
		return resource_error_or(rc, -ESTALE);
	return is_unchanged(from_fd, before) && elf_parts_read(to_fd).is_whole ? 0 : -ESTALE;
}
