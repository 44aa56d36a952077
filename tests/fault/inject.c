/*
 * Linked into the real command with --wrap, and makes its own Nth call of one kind fail:
 *
 *   FAULT="KIND N ERRNO LASTING"   KIND is allocation, open or write. Writes are cut short if ERRNO is 0.
 *                                  If LASTING is 1, every later call of the kind fails too.
 *   FAULT_LOG=PATH                 gets a line with the function's name for each call that was failed.
 *   FAULT_PATHS=PATTERN            spares all calls but the opens of paths that match.
 *   FAULT_UNTIL=PATH               spares all calls once this exists.
 *
 * Calls that libraries make among themselves do not come through here.
 */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <liburing.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>
#include <zstd.h>

#pragma GCC diagnostic ignored "-Wmissing-prototypes"

static char faulty_kind[16];
static uint64_t first_call;
static int fault_errno;
static bool lasting;
static const char *faulty_paths, *end_mark;
static int log_fd = -1;
static _Atomic uint64_t calls;

int __real_open(const char *path, int flags, ...);
int __real_openat(int folder, const char *path, int flags, ...);
long __real_syscall(long number, ...);
int __real_pthread_create(pthread_t *thread, const pthread_attr_t *attr, void *(*run)(void *), void *argument);
ssize_t __real_pwritev(int fd, const struct iovec *parts, int count, off_t offset);
ssize_t __real_writev(int fd, const struct iovec *parts, int count);
int __real_io_uring_submit_and_wait(struct io_uring *ring, unsigned count);
int __real_io_uring_queue_init(unsigned entries, struct io_uring *ring, unsigned flags);

__attribute__((constructor)) static void read_plan(void)
{
	const char *plan = getenv("FAULT"), *log = getenv("FAULT_LOG");
	char *at;

	if (!plan || !log)
		return;

	const int length = (int)strcspn(plan, " ");
	snprintf(faulty_kind, sizeof(faulty_kind), "%.*s", length, plan);
	first_call = strtoull(plan + length, &at, 10);
	fault_errno = (int)strtol(at, &at, 10);
	lasting = strtol(at, NULL, 10);
	faulty_paths = getenv("FAULT_PATHS");
	end_mark = getenv("FAULT_UNTIL");
	log_fd = __real_open(log, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
}

/* Sets errno if so. */
static bool must_fail(const char *kind, const char *function)
{
	if (strcmp(kind, faulty_kind) != 0 || (faulty_paths && fnmatch(faulty_paths, function, 0) != 0) ||
	    (end_mark && access(end_mark, F_OK) == 0))
		return false;

	const uint64_t call = ++calls;
	if (call < first_call || (call > first_call && !lasting))
		return false;
	dprintf(log_fd, "%s\n", function);
	errno = fault_errno;
	return true;
}

#define WRAP_AS(label, kind, type, name, failure, parameters, ...)                       \
	type __real_##name parameters;                                                   \
	type __wrap_##name parameters                                                    \
	{                                                                                \
		return must_fail(#kind, label) ? (failure) : __real_##name(__VA_ARGS__); \
	}

#define WRAP(kind, type, name, ...) WRAP_AS(#name, kind, type, name, __VA_ARGS__)

typedef int (*entry_filter)(const struct dirent *);
typedef int (*entry_order)(const struct dirent **, const struct dirent **);

WRAP(allocation, void *, malloc, NULL, (size_t size), size)
WRAP(allocation, void *, calloc, NULL, (size_t count, size_t size), count, size)
WRAP(allocation, void *, realloc, NULL, (void *block, size_t size), block, size)
WRAP(allocation, void *, aligned_alloc, NULL, (size_t alignment, size_t size), alignment, size)
WRAP(allocation, char *, strdup, NULL, (const char *text), text)
WRAP(allocation, char *, strndup, NULL, (const char *text, size_t length), text, length)
WRAP(allocation, int, vasprintf, -1, (char **out, const char *format, va_list list), out, format, list)
WRAP(allocation, void *, mmap, MAP_FAILED, (void *at, size_t size, int protection, int flags, int fd, off_t offset), at,
     size, protection, flags, fd, offset)
WRAP(allocation, ZSTD_CCtx *, ZSTD_createCCtx, NULL, (void))
WRAP(allocation, pid_t, fork, -1, (void))

WRAP_AS(path, open, FILE *, fopen, NULL, (const char *path, const char *mode), path, mode)
WRAP_AS(path, open, FILE *, setmntent, NULL, (const char *path, const char *mode), path, mode)
WRAP_AS(path, open, DIR *, opendir, NULL, (const char *path), path)
WRAP(open, int, scandir, -1, (const char *path, struct dirent ***out, entry_filter filter, entry_order order), path,
     out, filter, order)
WRAP(open, int, mkostemp, -1, (char *path, int flags), path, flags)
WRAP(open, int, eventfd, -1, (unsigned count, int flags), count, flags)
WRAP(open, int, epoll_create1, -1, (int flags), flags)
WRAP(open, int, signalfd, -1, (int fd, const sigset_t *set, int flags), fd, set, flags)
WRAP(open, int, timerfd_create, -1, (int clock, int flags), clock, flags)
WRAP(open, int, socket, -1, (int domain, int type, int protocol), domain, type, protocol)
WRAP(open, int, socketpair, -1, (int domain, int type, int protocol, int *fds), domain, type, protocol, fds)

int __wrap_pthread_create(pthread_t *thread, const pthread_attr_t *attr, void *(*run)(void *), void *argument)
{
	return must_fail("allocation", "pthread_create") ? EAGAIN : __real_pthread_create(thread, attr, run, argument);
}

static mode_t mode_of(int flags, va_list rest)
{
	return (flags & O_CREAT) || (flags & O_TMPFILE) == O_TMPFILE ? va_arg(rest, mode_t) : 0;
}

int __wrap_open(const char *path, int flags, ...)
{
	va_list rest;

	va_start(rest, flags);
	const mode_t mode = mode_of(flags, rest);
	va_end(rest);
	return must_fail("open", path) ? -1 : __real_open(path, flags, mode);
}

int __wrap_openat(int folder, const char *path, int flags, ...)
{
	va_list rest;

	va_start(rest, flags);
	const mode_t mode = mode_of(flags, rest);
	va_end(rest);
	return must_fail("open", path) ? -1 : __real_openat(folder, path, flags, mode);
}

/* Like the C library, it passes on six arguments however many there are. */
__attribute__((no_sanitize("address"))) long __wrap_syscall(long number, ...)
{
	long arguments[6];
	va_list rest;

	va_start(rest, number);
	for (size_t i = 0; i < 6; i++)
		arguments[i] = va_arg(rest, long);
	va_end(rest);
	if ((number == SYS_perf_event_open && must_fail("open", "perf_event_open")) ||
	    (number == SYS_pidfd_open && must_fail("open", "pidfd_open")))
		return -1;
	return __real_syscall(number, arguments[0], arguments[1], arguments[2], arguments[3], arguments[4],
			      arguments[5]);
}

/* FAULT_NO_URING in the environment sends the writes down the plain path. */
int __wrap_io_uring_queue_init(unsigned entries, struct io_uring *ring, unsigned flags)
{
	if (getenv("FAULT_NO_URING"))
		return -EPERM;
	return must_fail("open", "io_uring_queue_init") ? -errno : __real_io_uring_queue_init(entries, ring, flags);
}

/* Half of the first part, which is never empty. */
static struct iovec shorten(const struct iovec *parts)
{
	return (struct iovec){ parts->iov_base, (parts->iov_len + 1) / 2 };
}

ssize_t __wrap_pwritev(int fd, const struct iovec *parts, int count, off_t offset)
{
	const struct iovec half = shorten(parts);

	if (!must_fail("write", "pwritev"))
		return __real_pwritev(fd, parts, count, offset);
	return fault_errno ? -1 : __real_pwritev(fd, &half, 1, offset);
}

ssize_t __wrap_writev(int fd, const struct iovec *parts, int count)
{
	const struct iovec half = shorten(parts);

	if (!must_fail("write", "writev"))
		return __real_writev(fd, parts, count);
	return fault_errno ? -1 : __real_writev(fd, &half, 1);
}

/* Breaks the chain with a bad descriptor, at the request that fails or after the short one, and rewrites the error. */
int __wrap_io_uring_submit_and_wait(struct io_uring *ring, unsigned count)
{
	struct io_uring_cqe *completion;
	struct iovec half;
	unsigned at = 0, head;

	while (at < count && !must_fail("write", "io_uring"))
		at++;
	if (at == count)
		return __real_io_uring_submit_and_wait(ring, count);

	struct io_uring_sqe *request = &ring->sq.sqes[(ring->sq.sqe_head + at) & *ring->sq.kring_mask];
	if (!fault_errno) {
		half = shorten((const struct iovec *)(uintptr_t)request->addr);
		request->addr = (uintptr_t)&half;
		request->len = 1;
		request = &ring->sq.sqes[(ring->sq.sqe_head + ++at) & *ring->sq.kring_mask];
	}
	if (at < count)
		request->fd = -1;

	const int submitted = __real_io_uring_submit_and_wait(ring, count);
	io_uring_for_each_cqe(ring, head, completion) if (completion->res == -EBADF) completion->res =
		fault_errno ? -fault_errno : -ECANCELED;
	return submitted;
}
