#include "symbol/jit/map_file.h"

#include "base/system/file.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#define PROC_PATH_BYTES 48
#define WHOLE_SECONDS_SLACK_NS (2 * NS_PER_S)

/* The start of the kernel's struct statx, which musl lacks and whose header conflicts with some versions of glibc. */
struct birth_status {
	uint32_t mask;
	uint8_t before[76];
	int64_t seconds;
	uint32_t nanoseconds;
	uint8_t after[164];
};

#define BIRTH_MASK 0x800U

static int open_handle(int dir_fd, const char *name, int flags, uint64_t resolve)
{
	const struct open_how how = { .flags = (uint32_t)(O_PATH | O_CLOEXEC | O_NOFOLLOW | flags),
				      .resolve = resolve };
	int fd = (int)syscall(SYS_openat2, dir_fd, name, &how, sizeof(how));

	/* Before Linux 5.6, owner and age are the only guards against a mount. */
	if (fd < 0 && (errno == ENOSYS || errno == EPERM))
		fd = openat(dir_fd, name, (int)how.flags);
	return fd < 0 ? -errno : fd;
}

int map_file_open_tmp(uint32_t tid)
{
	char path[PROC_PATH_BYTES] = "/tmp";
	struct stat ours, theirs;

	if (tid)
		snprintf(path, sizeof(path), "/proc/%" PRIu32 "/root", tid);

	const int root = open(path, O_PATH | O_CLOEXEC | O_DIRECTORY);
	if (root < 0 || !tid)
		return root < 0 ? -errno : root;

	int fd = open_handle(root, "tmp", O_DIRECTORY, 0);
	/* A link at the top of our own root is the administrator's. */
	if (fd == -ENOTDIR && fstat(root, &theirs) == 0 && stat("/", &ours) == 0 && ours.st_dev == theirs.st_dev &&
	    ours.st_ino == theirs.st_ino) {
		fd = open("/tmp", O_PATH | O_CLOEXEC | O_DIRECTORY);
		fd = fd < 0 ? -errno : fd;
	}
	close(root);
	return fd;
}

enum jit_problem map_file_open(int tmp_fd, uint32_t inner_pid, int *fd)
{
	char name[PROC_PATH_BYTES];
	struct stat file;

	*fd = -1;
	snprintf(name, sizeof(name), "perf-%" PRIu32 ".map", inner_pid);

	const int handle = open_handle(tmp_fd, name, 0, RESOLVE_NO_XDEV);
	if (handle < 0)
		return handle == -ENOENT ? JIT_NO_MAP : handle == -EXDEV ? JIT_NOT_PLAIN : JIT_UNREADABLE;

	/* Opening a FIFO can block and opening a device can act, so look first, and then open what was looked at. */
	const bool is_plain = fstat(handle, &file) == 0 && S_ISREG(file.st_mode);
	snprintf(name, sizeof(name), "/proc/self/fd/%d", handle);
	if (is_plain)
		*fd = open(name, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	close(handle);
	return !is_plain ? JIT_NOT_PLAIN : *fd < 0 ? JIT_UNREADABLE : JIT_FINE;
}

static uint64_t time_of(int64_t seconds, int64_t nanoseconds)
{
	return seconds < 0 ? 0 : min_u64((uint64_t)seconds, INT64_MAX / NS_PER_S) * NS_PER_S + (uint64_t)nanoseconds;
}

bool map_file_status(int fd, struct map_status *out)
{
	struct birth_status birth;
	struct stat status;

	if (fstat(fd, &status) < 0)
		return false;
	*out = (struct map_status){ .device = status.st_dev,
				    .inode = status.st_ino,
				    .size = (uint64_t)status.st_size,
				    .changed_ns = time_of(status.st_mtim.tv_sec, status.st_mtim.tv_nsec),
				    .uid = status.st_uid,
				    .links = (uint32_t)status.st_nlink,
				    .is_public = status.st_mode & S_IROTH };
	out->latest_ns = out->changed_ns + (status.st_mtim.tv_nsec ? FILE_TIME_SLACK_NS : WHOLE_SECONDS_SLACK_NS);
	if (syscall(SYS_statx, fd, "", AT_EMPTY_PATH, BIRTH_MASK, &birth) == 0 && (birth.mask & BIRTH_MASK))
		out->created_ns = time_of(birth.seconds, birth.nanoseconds);
	return true;
}

static bool is_owned(const struct map_status *status, const struct map_owner *owner)
{
	for (size_t i = 0; i < PROCESS_UIDS; i++) {
		if (status->uid == owner->uids[i])
			return true;
	}
	/* A server may open its map before it gives up root. */
	return status->uid == 0 && status->is_public;
}

enum jit_problem map_file_judge(const struct map_status *status, const struct map_owner *owner)
{
	if (status->links > 1)
		return JIT_NOT_PLAIN;
	if (status->latest_ns < owner->born_ns)
		return JIT_TOO_OLD;
	if (sub_or_zero(status->changed_ns, FILE_TIME_SLACK_NS) > owner->gone_ns)
		return JIT_TOO_NEW;
	return is_owned(status, owner) ? JIT_FINE : JIT_OTHER_USER;
}
