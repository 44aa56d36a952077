#include "io/write/uring.h"

#include <errno.h>
#include <liburing.h>
#include <poll.h>
#include <stdlib.h>
#include <unistd.h>

/* io_uring hands a write to a file over to a kernel thread, which costs several times as much as a write this small. */
#define SMALL_CHAIN_BYTES (16 * KIB)

struct uring {
	struct io_uring ring;
	bool has_ring;
	const struct notifier *notifier;
};

static void use_plain_writes(struct uring *uring, int code)
{
	if (uring->has_ring)
		io_uring_queue_exit(&uring->ring);
	uring->has_ring = false;
	notify(uring->notifier, NOTE_DETAIL, "io_uring is not available (%s); using plain writes", strerror(-code));
}

int uring_create(struct uring **out, const struct notifier *notifier)
{
	struct uring *uring = calloc(1, sizeof(*uring));

	if (!uring)
		return -ENOMEM;
	uring->notifier = notifier;

	int rc = io_uring_queue_init(URING_MAX_CHAIN, &uring->ring, 0);
	uring->has_ring = rc == 0;
	if (uring->has_ring && !(uring->ring.features & IORING_FEAT_RW_CUR_POS))
		rc = -EOPNOTSUPP; /* before Linux 5.6 it cannot append */
	if (rc < 0)
		use_plain_writes(uring, rc);
	else
		notify(notifier, NOTE_DETAIL, "writing through io_uring");
	*out = uring;
	return 0;
}

void uring_destroy(struct uring *uring)
{
	if (uring && uring->has_ring)
		io_uring_queue_exit(&uring->ring);
	free(uring);
}

static size_t bytes_left(const struct write_request *request)
{
	size_t bytes = 0;

	for (size_t i = 0; i < request->count; i++)
		bytes += request->parts[i].iov_len;
	return bytes;
}

/* Takes in a write's result. Drops the bytes written, and any empty parts, from the front of the request. */
static int use_up(struct write_request *request, ssize_t result)
{
	size_t size = result > 0 ? (size_t)result : 0;

	request->written += size;
	request->offset += request->offset == URING_AT_END ? 0 : size;
	for (; request->count && size >= request->parts->iov_len; request->parts++, request->count--)
		size -= request->parts->iov_len;
	if (request->count)
		*request->parts =
			(struct iovec){ (uint8_t *)request->parts->iov_base + size, request->parts->iov_len - size };
	return result > 0 ? 0 : result ? (int)result : -EIO;
}

static int write_plain(int fd, struct write_request *request)
{
	const ssize_t result = request->offset == URING_AT_END
				       ? writev(fd, request->parts, (int)request->count)
				       : pwritev(fd, request->parts, (int)request->count, (off_t)request->offset);

	return use_up(request, result < 0 ? -errno : result);
}

/* Returns 0 to go on with what is left. After a short write or a failure, the kernel cancels the rest of the chain. */
static int write_linked(struct uring *uring, int fd, struct write_request *chain, size_t count)
{
	int32_t results[URING_MAX_CHAIN] = { 0 };

	for (size_t i = 0; i < count; i++) {
		struct io_uring_sqe *entry = io_uring_get_sqe(&uring->ring);

		io_uring_prep_writev(entry, fd, chain[i].parts, (unsigned)chain[i].count, chain[i].offset);
		io_uring_sqe_set_flags(entry, i + 1 < count ? IOSQE_IO_LINK : 0);
		entry->user_data = i;
	}

	const int submitted = io_uring_submit_and_wait(&uring->ring, (unsigned)count);
	int rc = 0;
	for (int done = 0; done < submitted;) {
		struct io_uring_cqe *completion;

		rc = io_uring_wait_cqe(&uring->ring, &completion);
		if (rc == -EINTR)
			continue;
		if (rc < 0)
			return rc;
		results[completion->user_data] = completion->res;
		io_uring_cqe_seen(&uring->ring, completion);
		done++;
	}
	for (int i = 0; i < submitted && rc == 0 && (i == 0 || !chain[i - 1].count); i++)
		rc = use_up(&chain[i], results[i]);
	/* These may be io_uring's own complaint, such as no worker thread to be had. A plain write will tell. */
	if (submitted < (int)count || rc == -EINVAL || rc == -EOPNOTSUPP || rc == -ECANCELED || rc == -EPERM ||
	    rc == -EACCES) {
		use_plain_writes(uring, rc ? rc : submitted < 0 ? submitted : -EAGAIN);
		return 0;
	}
	return rc;
}

int uring_write(struct uring *uring, int fd, struct write_request *chain, size_t count)
{
	for (;;) {
		size_t bytes = 0;

		for (; count && !bytes_left(chain); count--)
			chain++;
		if (!count)
			return 0;
		use_up(chain, 0);
		for (size_t i = 0; i < count; i++)
			bytes += bytes_left(&chain[i]);

		const bool is_small = chain->offset != URING_AT_END && bytes < SMALL_CHAIN_BYTES;
		const int rc =
			uring->has_ring && !is_small ? write_linked(uring, fd, chain, count) : write_plain(fd, chain);
		if (rc == -EAGAIN)
			poll(&(struct pollfd){ .fd = fd, .events = POLLOUT }, 1, -1);
		else if (rc < 0 && rc != -EINTR)
			return rc;
	}
}
