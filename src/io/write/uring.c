#include "io/write/uring.h"

#include <errno.h>
#include <liburing.h>
#include <poll.h>
#include <stdlib.h>
#include <unistd.h>

struct uring {
	struct io_uring ring;
	bool has_ring;
	const struct notifier *notifier;
};

static void use_plain_writes(struct uring *sink, int code)
{
	if (sink->has_ring)
		io_uring_queue_exit(&sink->ring);
	sink->has_ring = false;
	notify(sink->notifier, NOTE_DETAIL, "io_uring is not available (%s); using plain writes", strerror(-code));
}

int uring_create(struct uring **out, const struct notifier *notifier)
{
	struct uring *sink = calloc(1, sizeof(*sink));

	if (!sink)
		return -ENOMEM;
	sink->notifier = notifier;

	int rc = io_uring_queue_init(2, &sink->ring, 0);
	sink->has_ring = rc == 0;
	if (sink->has_ring && !(sink->ring.features & IORING_FEAT_RW_CUR_POS))
		rc = -EOPNOTSUPP; /* before Linux 5.6 it cannot append */
	if (rc < 0)
		use_plain_writes(sink, rc);
	else
		notify(notifier, NOTE_DETAIL, "writing through io_uring");
	*out = sink;
	return 0;
}

void uring_destroy(struct uring *sink)
{
	if (sink && sink->has_ring)
		io_uring_queue_exit(&sink->ring);
	free(sink);
}

static ssize_t write_plain(int fd, const struct iovec *parts, size_t count, uint64_t offset)
{
	const ssize_t result =
		offset == URING_AT_END ? writev(fd, parts, (int)count) : pwritev(fd, parts, (int)count, (off_t)offset);

	return result < 0 ? -errno : result;
}

static ssize_t write_through_ring(struct uring *sink, int fd, const struct iovec *parts, size_t count, uint64_t offset)
{
	struct io_uring_cqe *completion;

	io_uring_prep_writev(io_uring_get_sqe(&sink->ring), fd, parts, (unsigned)count, offset);

	int rc = io_uring_submit_and_wait(&sink->ring, 1);
	if (rc < 1) {
		use_plain_writes(sink, rc ? rc : -EAGAIN);
		return -EINTR;
	}
	do
		rc = io_uring_wait_cqe(&sink->ring, &completion);
	while (rc == -EINTR);
	if (rc < 0)
		return rc;
	rc = completion->res;
	io_uring_cqe_seen(&sink->ring, completion);
	/* These may be io_uring's own complaint, such as no worker thread to be had. A plain write will tell. */
	if (rc == -EINVAL || rc == -EOPNOTSUPP || rc == -ECANCELED || rc == -EPERM || rc == -EACCES) {
		use_plain_writes(sink, rc);
		return -EINTR;
	}
	return rc;
}

/* io_uring hands a write to a file over to a kernel thread, which for a checkpoint costs several times the write. */
static bool is_small_file_write(const struct iovec *parts, size_t count, uint64_t offset)
{
	return offset != URING_AT_END && count == 1 && parts[0].iov_len < URING_SMALL_BYTES;
}

/* Drops size bytes, and any empty parts, from the front of the list. */
static void use_up(struct iovec **parts, size_t *count, size_t size)
{
	for (; *count && size >= (*parts)->iov_len; ++*parts, --*count)
		size -= (*parts)->iov_len;
	if (*count)
		**parts = (struct iovec){ (uint8_t *)(*parts)->iov_base + size, (*parts)->iov_len - size };
}

int uring_write(struct uring *sink, int fd, struct iovec *parts, size_t count, uint64_t offset, uint64_t *written)
{
	*written = 0;
	for (use_up(&parts, &count, 0); count;) {
		const uint64_t at = offset == URING_AT_END ? URING_AT_END : offset + *written;
		const ssize_t result = sink->has_ring && !is_small_file_write(parts, count, at)
					       ? write_through_ring(sink, fd, parts, count, at)
					       : write_plain(fd, parts, count, at);

		if (result > 0) {
			*written += (uint64_t)result;
			use_up(&parts, &count, (size_t)result);
		} else if (result == -EAGAIN) {
			poll(&(struct pollfd){ .fd = fd, .events = POLLOUT }, 1, -1);
		} else if (result != -EINTR) {
			return result ? (int)result : -EIO;
		}
	}
	return 0;
}
